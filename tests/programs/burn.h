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

__attribute__((always_inline)) static inline void run_steps(long count) {
  for (unsigned long value = 1; count > 0; --count) {
    value = value * 6364136223846793005U + 1;
    __asm__ volatile("" : "+r"(value));
  }
}

// About the same as burn_ms. On a busy machine, reading its CPU clock ends a thread's turn just
// before the kernel's tick, and a timer on that clock never finds it running. This reads it only
// at the start.
__attribute__((always_inline)) static inline void spin_ms(double duration_ms) {
  const long trial_count = 200000;
  const double start_ms = thread_cpu_ms();
  run_steps(trial_count);
  const double trial_ms = thread_cpu_ms() - start_ms;
  run_steps((long)((duration_ms / trial_ms - 1) * (double)trial_count));
}

// After a call, it keeps the compiler from turning that call into a jump.
#define KEEP_FRAME() __asm__ volatile("")
