// Uses 300 ms of CPU, nearly all in the kernel, with bursts of a few microseconds in user space.
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

__attribute__((noinline)) void brief_burst(void) {
  for (volatile int step = 0; step < 1000; step = step + 1) {
  }
}

int main(void) {
  static char bytes[1 << 15];
  while (thread_cpu_ms() < 300) {
    brief_burst();
    // A newer libc makes random bytes without the kernel.
    if (syscall(SYS_getrandom, bytes, sizeof bytes, 0) < 0) return 1;
  }
  return 0;
}
