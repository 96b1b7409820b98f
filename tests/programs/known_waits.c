// Threads that sleep, wait for a lock and touch memory, in known amounts. A loaded machine
// lengthens waits, so it prints how long each took, and how much of that its thread waited for a
// CPU, in microseconds, as JSON. Usage: known_waits [polled]
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "burn.h"
#include "polled.h"
#include "queue_time.h"
#include "stopwatch.h"

enum { kNapCount = 50, kPageCount = 16384, kPageBytes = 4096 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long nap_us, lock_us, napper_sleeps, nap_queued_us, lock_queued_us;
static int is_polled;

// Only polling tells a wait for a CPU from the sleep before it. Reading the file could itself wait.
static long queued_us(void) { return is_polled ? own_queued_us() : 0; }

__attribute__((noinline)) void take_nap(void) { TIME_US(nap_us, usleep(10000)); }

__attribute__((noinline)) void take_lock(void) { TIME_US(lock_us, pthread_mutex_lock(&mutex)); }

__attribute__((noinline)) void work_under_lock(void) { burn_ms(300); }

__attribute__((noinline)) void touch(volatile char* memory) {
  for (long page = 0; page < kPageCount; ++page) memory[page * kPageBytes] = 1;
}

static void* run_napper(void* name) {
  pthread_setname_np(pthread_self(), name);
  nap_queued_us = -queued_us();
  for (int i = 0; i < kNapCount; ++i) take_nap();
  nap_queued_us += queued_us();
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  napper_sleeps = usage.ru_nvcsw;
  return NULL;
}

static void* run_waiter(void* name) {
  pthread_setname_np(pthread_self(), name);
  lock_queued_us = -queued_us();
  take_lock();
  lock_queued_us += queued_us();
  return NULL;
}

static void* run_toucher(void* name) {
  pthread_setname_np(pthread_self(), name);
  const size_t size = (size_t)kPageCount * kPageBytes;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, size, MADV_NOHUGEPAGE);
  touch(memory);
  usleep(100000);
  munmap(memory, size);
  return NULL;
}

int main(int argc, char** argv) {
  is_polled = argc > 1 && strcmp(argv[1], "polled") == 0;
  if (is_polled) await_timer();
  pthread_t threads[3];
  pthread_mutex_lock(&mutex);
  pthread_create(&threads[0], NULL, run_toucher, "toucher");
  pthread_create(&threads[1], NULL, run_waiter, "waiter");
  pthread_create(&threads[2], NULL, run_napper, "napper");
  work_under_lock();
  pthread_mutex_unlock(&mutex);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
  printf("{\"nap_us\": %ld, \"lock_us\": %ld, \"napper_sleeps\": %ld, ", nap_us, lock_us,
         napper_sleeps);
  printf("\"nap_queued_us\": %ld, \"lock_queued_us\": %ld}\n", nap_queued_us, lock_queued_us);
}
