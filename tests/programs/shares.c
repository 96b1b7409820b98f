// Spends its CPU time 60:30:10 in share_60, share_30 and share_10, all inside the inlined `stir`.
// Usage: shares [ROUNDS [THREADS [TENTHS]]]. The work is fixed, and it prints how many seconds it
// took. TENTHS of the whole are added to share_30.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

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

__attribute__((noinline)) void* run_rounds(void* number) {
  for (long round = 0; round < round_count; ++round) {
    // Rounds differ in length, in each thread in its own way, so that at no speed can the samples
    // lock onto one part of them.
    unit_steps = kUnitSteps * (75 + (25 + round * 20 + (long)number) % 51) / 100;
    share_60();
    share_30();
    share_10();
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
  run_rounds(NULL);
  for (int i = 1; i < thread_count; ++i) pthread_join(threads[i], NULL);
  printf("%.4f\n", now_seconds() - start_seconds);
  return 0;
}
