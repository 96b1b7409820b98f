// Spends CPU time in the kernel and in user space by turns, and prints how much of each.
#include <stdio.h>
#include <sys/random.h>

#include "burn.h"
#include "polled.h"

__attribute__((noinline)) static void in_user_space(double duration_ms) {
  burn_ms(duration_ms);
  KEEP_FRAME();
}

// It does not read its clock, for the reason that `burn_ms` gives.
__attribute__((noinline)) static void in_kernel(int call_count) {
  static char bytes[1 << 20];
  for (; call_count > 0; --call_count) {
    if (getrandom(bytes, sizeof bytes, 0) < 0) return;
  }
}

int main(void) {
  await_timer();
  const long ticked_before_us = ticked_user_us();
  double user_ms = 0;
  double kernel_ms = 0;
  int call_count = 1;
  for (int round = 0; round < 100; ++round) {
    const double start_ms = thread_cpu_ms();
    in_user_space(3 + 0.04 * round);  // so that no machine's rounds keep step with its ticks
    const double middle_ms = thread_cpu_ms();
    in_kernel(call_count);
    user_ms += middle_ms - start_ms;
    const double calls_ms = thread_cpu_ms() - middle_ms;
    kernel_ms += calls_ms;
    call_count = 1 + (int)(10 * call_count / calls_ms);  // for about 10 ms
  }
  printf("{\"user_us\": %.0f, \"kernel_us\": %.0f, \"ticked_user_us\": %ld}\n", user_ms * 1e3,
         kernel_ms * 1e3, ticked_user_us() - ticked_before_us);
}
