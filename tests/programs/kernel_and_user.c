// Spends CPU time in the kernel and in user space by turns, and prints how much of each.
#include <stdio.h>
#include <sys/random.h>

#include "burn.h"
#include "polled.h"

__attribute__((noinline)) static void in_user_space(double duration_ms) {
  burn_ms(duration_ms);
  KEEP_FRAME();
}

__attribute__((noinline)) static void in_kernel(void) {
  static char bytes[1 << 20];
  for (const double end_ms = thread_cpu_ms() + 10; thread_cpu_ms() < end_ms;) {
    if (getrandom(bytes, sizeof bytes, 0) < 0) return;
  }
}

int main(void) {
  await_timer();
  const long ticked_before_us = ticked_user_us();
  double user_ms = 0;
  double kernel_ms = 0;
  for (int round = 0; round < 100; ++round) {
    const double start_ms = thread_cpu_ms();
    in_user_space(3 + 0.04 * round);  // so that no machine's rounds keep step with its ticks
    const double middle_ms = thread_cpu_ms();
    in_kernel();
    user_ms += middle_ms - start_ms;
    kernel_ms += thread_cpu_ms() - middle_ms;
  }
  printf("{\"user_us\": %.0f, \"kernel_us\": %.0f, \"ticked_user_us\": %ld}\n", user_ms * 1e3,
         kernel_ms * 1e3, ticked_user_us() - ticked_before_us);
}
