// Does nothing but touch fresh pages, and prints how many seconds that took.
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

enum { kPageBytes = 4096, kPageCount = 8192, kRoundCount = 20 };

int main(void) {
  const size_t size = (size_t)kPageBytes * kPageCount;
  struct timespec start;
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int round = 0; round < kRoundCount; ++round) {
    char* pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return 1;
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += kPageBytes) pages[at] = 1;
    munmap(pages, size);
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("%.4f\n",
         (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
  return 0;
}
