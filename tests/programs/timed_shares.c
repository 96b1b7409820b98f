// Each thread spends MS of CPU time 60:30:10 in share_60, share_30 and share_10, by its own clock.
// Each share is one stretch, so samples can miss it only at its ends, however few they are.
// It is for the polling sampler, and prints how many microseconds the kernel's ticks found in each.
// Usage: timed_shares MS [THREADS]
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"
#include "polled.h"

enum { kMostThreads = 8 };

static double total_ms;
static atomic_long ticked_us[3];

__attribute__((noinline)) void share_60(void) { burn_ms(0.6 * total_ms); }
__attribute__((noinline)) void share_30(void) { burn_ms(0.3 * total_ms); }
__attribute__((noinline)) void share_10(void) { burn_ms(0.1 * total_ms); }

static void* run_shares(void* argument) {
  await_timer();
  void (*const shares[])(void) = {share_60, share_30, share_10};
  for (int i = 0; i < 3; ++i) {
    const long before_us = ticked_user_us();
    shares[i]();
    ticked_us[i] += ticked_user_us() - before_us;
  }
  return argument;
}

int main(int argc, char** argv) {
  const int thread_count = argc > 2 ? atoi(argv[2]) : 1;
  if (argc < 2 || thread_count > kMostThreads) return 2;
  total_ms = atof(argv[1]);
  pthread_t threads[kMostThreads];
  for (int i = 1; i < thread_count; ++i) pthread_create(&threads[i], NULL, run_shares, NULL);
  run_shares(NULL);
  for (int i = 1; i < thread_count; ++i) pthread_join(threads[i], NULL);
  printf("%ld %ld %ld\n", (long)ticked_us[0], (long)ticked_us[1], (long)ticked_us[2]);
  return 0;
}
