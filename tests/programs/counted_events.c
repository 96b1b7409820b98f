// Takes COUNT page faults in touch_pages, makes COUNT calls of getppid in ask_parent, and sleeps
// 20 times in nap. Usage: counted_events COUNT
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

__attribute__((noinline)) void touch_pages(volatile char* pages, long count, long page_bytes) {
  for (long i = 0; i < count; ++i) pages[i * page_bytes] = 1;
}

__attribute__((noinline)) void ask_parent(long count) {
  for (long i = 0; i < count; ++i) getppid();
}

__attribute__((noinline)) void nap(void) {
  for (int i = 0; i < 20; ++i) usleep(5000);
}

int main(int argc, char** argv) {
  const long count = atol(argv[argc - 1]);
  const long page_bytes = getpagesize();
  char* pages =
      mmap(NULL, count * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, count * page_bytes, MADV_NOHUGEPAGE);
  touch_pages(pages, count, page_bytes);
  ask_parent(count);
  nap();
  burn_ms(50);
  return 0;
}
