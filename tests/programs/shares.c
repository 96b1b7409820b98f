// Spends its CPU time 60:30:10 in share_60, share_30 and share_10, all inside the inlined `stir`.
// Usage: shares [ROUNDS [THREADS [TENTHS]]]. The work is fixed, and it prints how many seconds it
// took. TENTHS of the whole are added to share_30.
// With -DMEASURE, its first lines say for each share how many microseconds it took by the thread's
// CPU clock, and for how many it was on a CPU. Only the second counts what a host has stolen.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "burn.h"
#include "queue_time.h"
#include "stopwatch.h"

enum { kUnitSteps = 400009, kMostThreads = 256 };

static long round_count = 100;
static long added_tenths;
static _Thread_local long unit_steps;
static _Thread_local volatile uint64_t state = 1;

__attribute__((always_inline)) static inline void stir(long steps) {
  uint64_t value = state;
  for (long step = 0; step < steps; ++step) value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
  state = value;
}

__attribute__((noinline)) void share_60(void) { stir(6 * unit_steps); }
__attribute__((noinline)) void share_30(void) { stir((3 + added_tenths) * unit_steps); }
__attribute__((noinline)) void share_10(void) { stir(unit_steps); }

#ifdef MEASURE
static const int measures = 1;
#else
static const int measures = 0;
#endif

struct Times {
  long cpu_us;
  long on_cpu_us;
};
static struct Times share_times[3], last_times;

static struct Times read_times(void) {
  return (struct Times){(long)(thread_cpu_ms() * 1000), wall_us() - own_queued_us()};
}

static void end_share(int share) {
  if (!measures) return;
  const struct Times now = read_times();
  share_times[share].cpu_us += now.cpu_us - last_times.cpu_us;
  share_times[share].on_cpu_us += now.on_cpu_us - last_times.on_cpu_us;
  last_times = now;
}

__attribute__((noinline)) void* run_rounds(void* number) {
  for (long round = 0; round < round_count; ++round) {
    // Rounds differ in length, in each thread in its own way, so that at no speed can the samples
    // lock onto one part of them.
    unit_steps = kUnitSteps * (75 + (25 + round * 20 + (long)number) % 51) / 100;
    share_60();
    end_share(0);
    share_30();
    end_share(1);
    share_10();
    end_share(2);
  }
  return number;
}

static double now_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  if (argc > 1) round_count = atol(argv[1]);
  if (argc > 3) added_tenths = atol(argv[3]);
  const int thread_count = argc > 2 ? atoi(argv[2]) : 1;
  if (thread_count > kMostThreads) return 2;
  pthread_t threads[kMostThreads];
  const double start_seconds = now_seconds();
  for (long i = 1; i < thread_count; ++i) pthread_create(&threads[i], NULL, run_rounds, (void*)i);
  if (measures) last_times = read_times();
  run_rounds(NULL);
  for (int i = 1; i < thread_count; ++i) pthread_join(threads[i], NULL);
  for (int share = 0; measures && share < 3; ++share) {
    printf("%ld %ld\n", share_times[share].cpu_us, share_times[share].on_cpu_us);
  }
  printf("%.4f\n", now_seconds() - start_seconds);
  return 0;
}
