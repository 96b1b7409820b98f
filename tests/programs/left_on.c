// Programs for recordings in windows. Each does known things at known times.
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "expect.h"
#include "stopwatch.h"

#define NOINLINE __attribute__((noinline))

static pthread_mutex_t long_lock = PTHREAD_MUTEX_INITIALIZER;

NOINLINE static void early_work(void) { burn_ms(1500); }
NOINLINE static void late_work(void) { burn_ms(1501); }

NOINLINE static void* wait_throughout(void* unused) {
  pthread_mutex_lock(&long_lock);
  pthread_mutex_unlock(&long_lock);
  KEEP_FRAME();
  return unused;
}

static void two_phases(void) {
  pthread_t waiter;
  pthread_mutex_lock(&long_lock);
  EXPECT(pthread_create(&waiter, NULL, wait_throughout, NULL) == 0);
  early_work();
  late_work();
  pthread_mutex_unlock(&long_lock);
  pthread_join(waiter, NULL);
}

static void deadlock(void) {
  pthread_mutex_lock(&long_lock);
  EXPECT(write(1, "\n", 1) == 1);
  wait_throughout(NULL);
}

NOINLINE static void in_child(void) { burn_ms(130); }

static void children(void) {
  for (int i = 0; i < 10; ++i) {
    if (fork() == 0) in_child(), _exit(0);
    wait(NULL);
  }
}

NOINLINE static void usual_request(void) { burn_ms(0.3); }
NOINLINE static void slow_request(void) { burn_ms(150); }
NOINLINE static void stall(void) {
  usleep(300000);
  KEEP_FRAME();
}
NOINLINE static void grow(void) {
  memset(mmap(NULL, 200 << 20, 3, 0x22, -1, 0), 1, 200 << 20);
  KEEP_FRAME();
}

// Serves for 3 s. `event` happens once after 1.2 s, or from then on each time if it `recurs`.
static void serve(void (*event)(void), int recurs) {
  FILE* markers = fopen("marker-1.txt", "w+");
  setlinebuf(markers);
  EXPECT(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(markers), 0) != MAP_FAILED);
  for (const long begin_us = wall_us(); wall_us() - begin_us < 3000000; usleep(2000)) {
    const long start_us = wall_us();
    usual_request();
    if (event && start_us - begin_us > 1200000) {
      event();
      if (!recurs) event = NULL;
    }
    fprintf(markers, "%ld000 %ld000 request\n", start_us, wall_us());
  }
  fclose(markers);
}

static void calm(void) { serve(NULL, 0); }
static void one_slow(void) { serve(slow_request, 0); }
static void all_slow(void) { serve(slow_request, 1); }
static void one_stall(void) { serve(stall, 0); }
static void one_growth(void) { serve(grow, 0); }

int main(int argc, char** argv) {
  CASE(two_phases);
  CASE(deadlock);
  CASE(children);
  CASE(calm);
  CASE(one_slow);
  CASE(all_slow);
  CASE(one_stall);
  CASE(one_growth);
  return 2;
}
