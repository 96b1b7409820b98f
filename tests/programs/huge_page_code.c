// Puts anonymous memory in the place of 2 MiB of its code, waits at the gate, and runs what is
// there. Usage: huge_page_code remap|fixed|other. With `other`, that is generated code and not a
// copy.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "burn.h"
#include "gate.h"

enum { kHugeBytes = 2 << 20 };

// Build it with -fno-toplevel-reorder, so that the two functions lie between these.
__asm__(".text\n.balign 2 << 20\nhuge_page:");

__attribute__((noipa)) static void moved_leaf(void) { burn_ms(200); }
__attribute__((noipa)) static void moved_caller(void) {
  moved_leaf();
  KEEP_FRAME();
}

__asm__(".text\n.balign 2 << 20");
extern char huge_page[] __attribute__((visibility("hidden")));

static char* map_anonymous(void* place, int flags) {
  return mmap(place, kHugeBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
              0);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  // mov ecx, 1 << 28; again: dec ecx; jnz again; ret
  static const char kOtherCode[] = "\xb9\x00\x00\x00\x10\xff\xc9\x75\xfc\xc3";
  char* copy = memcpy(map_anonymous(NULL, 0), huge_page, kHugeBytes);
  if (strcmp(argv[1], "other") == 0) {
    memset(copy, 0xcc, kHugeBytes);
    memcpy(copy + (size_t)moved_caller % kHugeBytes, kOtherCode, sizeof kOtherCode);
  }
  if (strcmp(argv[1], "remap") == 0) {
    mprotect(copy, kHugeBytes, PROT_READ | PROT_EXEC);
    mremap(copy, kHugeBytes, kHugeBytes, MREMAP_MAYMOVE | MREMAP_FIXED, huge_page);
  } else {
    memcpy(map_anonymous(huge_page, MAP_FIXED), copy, kHugeBytes);
    mprotect(huge_page, kHugeBytes, PROT_READ | PROT_EXEC);
  }
  wait_at_gate();
  moved_caller();
}
