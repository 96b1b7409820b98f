// Each of 40 threads touches another number of fresh pages, and they all end at once. The main
// thread touches 3000. With `stay`, they wait at a gate instead, and ignore SIGTERM.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gate.h"

enum { kPageBytes = 4096, kThreadCount = 40, kPagesPerNumber = 100 };

static pthread_barrier_t all_done;
static int stays;

static void touch_pages(long count) {
  volatile char* pages =
      mmap(NULL, count * kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)pages, count * kPageBytes, MADV_NOHUGEPAGE);
  for (long page = 0; page < count; ++page) {
    pages[page * kPageBytes] = 1;
    // The kernel swaps the events of two threads at a switch between them.
    if (page % 500 == 0) sched_yield();
  }
}

static void* run(void* pages) {
  char name[16];
  snprintf(name, sizeof name, "pages_%ld", (long)pages);
  pthread_setname_np(pthread_self(), name);
  touch_pages((long)pages);
  pthread_barrier_wait(&all_done);
  if (stays) pause();
  return NULL;
}

int main(int argc, char** argv) {
  stays = argc > 1 && strcmp(argv[1], "stay") == 0;
  signal(SIGTERM, SIG_IGN);
  close(STDERR_FILENO);  // so that the test sees the end of what sonde writes there
  pthread_t threads[kThreadCount];
  pthread_barrier_init(&all_done, NULL, kThreadCount + 1);
  for (long i = 0; i < kThreadCount; ++i) {
    pthread_create(&threads[i], NULL, run, (void*)((i + 1) * kPagesPerNumber));
  }
  touch_pages(3000);
  pthread_barrier_wait(&all_done);
  if (stays) wait_at_gate();
  for (int i = 0; i < kThreadCount; ++i) pthread_join(threads[i], NULL);
  return 0;
}
