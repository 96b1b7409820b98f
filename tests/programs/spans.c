// Works for 50 ms twice, and writes both spans to a marker file, with SEPARATOR between the lines.
// Usage: spans SEPARATOR
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

static long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) void first_phase(void) { burn_ms(50); }
__attribute__((noinline)) void second_phase(void) { burn_ms(51); }

int main(int argc, char** argv) {
  char path[64];
  sprintf(path, "marker-%d.txt", getpid());
  const int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
  if (mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED) return 1;
  const long long start_ns = now_ns();
  first_phase();
  const long long middle_ns = now_ns();
  second_phase();
  dprintf(fd, "%lld %lld first phase%s%lld %lld second phase\n", start_ns, middle_ns,
          argv[argc - 1], middle_ns, now_ns());
  return 0;
}
