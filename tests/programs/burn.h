#pragma once

#include <time.h>

static inline double thread_cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// Uses this much CPU time in its caller, however loaded the machine is.
__attribute__((always_inline)) static inline void burn_ms(double duration_ms) {
  const double end_ms = thread_cpu_ms() + duration_ms;
  while (thread_cpu_ms() < end_ms) {
    for (volatile int step = 0; step < 100000; step = step + 1) {
    }
  }
}

// After a call, it keeps the compiler from turning that call into a jump.
#define KEEP_FRAME() __asm__ volatile("")
