#pragma once

#include <time.h>

static inline double thread_cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// Uses this much CPU time in its caller, however fast or loaded the machine is.
//
// It reads its clock seldom, and runs for most of the time that is left between two readings. On a
// busy machine a reading ends the thread's turn just before the kernel's tick, and a timer on that
// clock would never find it running.
__attribute__((always_inline)) static inline void burn_ms(double duration_ms) {
  const double fewest_steps = 50000;
  const double most_steps_per_ms = 2e6;  // no processor is as fast
  const double longest_stretch_ms = 25;
  const double start_ms = thread_cpu_ms();
  double steps = fewest_steps;
  double steps_done = 0;
  for (double used_ms = 0; used_ms < duration_ms;) {
    for (unsigned long value = 1, left = (unsigned long)steps; left > 0; --left) {
      value = value * 6364136223846793005U + 1;
      __asm__ volatile("" : "+r"(value));
    }
    steps_done += steps;
    used_ms = thread_cpu_ms() - start_ms;
    double next_ms = 0.75 * (duration_ms - used_ms);
    if (next_ms > longest_stretch_ms) next_ms = longest_stretch_ms;
    // A short trial says little about the speed.
    steps = steps_done * (next_ms < 16 * used_ms ? next_ms / used_ms : 16);
    // In a virtual machine, the clock may stand still for a while.
    if (steps > most_steps_per_ms * next_ms) steps = most_steps_per_ms * next_ms;
    if (steps < fewest_steps) steps = fewest_steps;
  }
}

__attribute__((always_inline)) static inline void run_steps(long count) {
  for (unsigned long value = 1; count > 0; --count) {
    value = value * 6364136223846793005U + 1;
    __asm__ volatile("" : "+r"(value));
  }
}

// After a call, it keeps the compiler from turning that call into a jump.
#define KEEP_FRAME() __asm__ volatile("")
