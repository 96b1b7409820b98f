// Memory that does not come from malloc.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap_sites.h"

enum { kPage = 4096, kLarge = 64 << 20, kUsable = PROT_READ | PROT_WRITE };

static inline __attribute__((always_inline)) char* checked(void* start) {
  CHECK(start != MAP_FAILED);
  return start;
}
#define MAP(size, protection) \
  checked(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

SITE void unmapped(void) { CHECK(munmap(MAP(3 * kPage - 1, kUsable), 3 * kPage) == 0); }
SITE void with_hole(void) { CHECK(munmap(MAP(10 * kPage, kUsable) + kPage, 2 * kPage) == 0); }
SITE void remapped(void) {
  checked(mremap(MAP(kPage, kUsable), kPage, 20 * kPage, MREMAP_MAYMOVE));
}
SITE char* reserved(void) { return MAP(kLarge, PROT_NONE); }
SITE void opened(char* start) { CHECK(mprotect(start, 5 * kPage, kUsable) == 0); }
SITE void through_malloc(void) { LEAK(1 << 20); }

SITE void not_remapped(void) {
  char* start = MAP(2 * kPage, kUsable);
  CHECK(mremap(start, kPage, 9 * kPage, 0) == MAP_FAILED);
  CHECK(munmap(start, -(size_t)kPage) != 0 && munmap(start, (size_t)1 << 47) != 0);
}

SITE void anonymous(void) {
  unmapped(), with_hole(), remapped(), not_remapped(), through_malloc();
  char* start = reserved();
  opened(start);
  CHECK(mprotect(start, kPage, PROT_NONE) == 0);
}

SITE void of_file(void) {
  const int file = open("large", O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(file, kLarge) == 0);
  const volatile char* start = checked(mmap(NULL, kLarge, PROT_READ, MAP_PRIVATE, file, 0));
  for (int i = 0; i < kLarge; i += kPage) CHECK(start[i] == 0);
}

SITE void by_brk(void) { kept(memset(checked(sbrk(kLarge)), 1, kLarge)); }

int main(int argc, char** argv) {
  SCENARIO(anonymous);
  SCENARIO(of_file);
  SCENARIO(by_brk);
  return 2;
}
