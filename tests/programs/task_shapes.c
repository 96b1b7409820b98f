// Threads and processes that come and go in awkward ways. Usage: task_shapes SHAPE COUNT MS
// Each task that works does so in `work`, for MS of CPU time.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "burn.h"
#include "gate.h"

enum { kMostThreads = 4096 };

static int count;
static double work_ms;
static pthread_t threads[kMostThreads];
static pthread_barrier_t barrier;
static volatile int is_stopping;

__attribute__((noinline)) void* work(void* unused) {
  burn_ms(work_ms);
  return unused;
}

static void* worker(void* unused) {
  prctl(PR_SET_NAME, "worker");
  return work(unused);
}

static void* held_worker(void* unused) {
  pthread_barrier_wait(&barrier);
  return worker(unused);
}

static void* idler(void* unused) {
  prctl(PR_SET_NAME, "idler");
  pause();
  return unused;
}

static void start_threads(int number, void* (*routine)(void*)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  for (int i = 0; i < number; ++i) {
    if (pthread_create(&threads[i], &attributes, routine, NULL) != 0) exit(98);
  }
}

static void join_threads(int number) {
  for (int i = 0; i < number; ++i) pthread_join(threads[i], NULL);
}

static void together(void) {
  start_threads(count, worker);
  join_threads(count);
}

static void in_turn(void) {
  for (int i = 0; i < count; ++i) {
    start_threads(1, worker);
    join_threads(1);
  }
}

// COUNT threads sleep. After the gate one old thread works, and then one new thread.
static void among_idlers(void) {
  start_threads(count, idler);
  pthread_barrier_init(&barrier, NULL, 2);
  start_threads(1, held_worker);
  wait_at_gate();
  pthread_barrier_wait(&barrier);
  join_threads(1);
  start_threads(1, worker);
  join_threads(1);
}

static void* relay_runner(void* unused) {
  usleep(200);
  if (is_stopping) {
    worker(unused);
    pthread_barrier_wait(&barrier);
  } else {
    pthread_t next;
    if (pthread_create(&next, NULL, relay_runner, NULL) != 0) exit(98);
    pthread_detach(next);
  }
  return unused;
}

// COUNT chains of threads, each starting the next and ending. After the gate the last ones work.
static void relay(void) {
  start_threads(300, idler);
  pthread_barrier_init(&barrier, NULL, count + 1);
  start_threads(count, relay_runner);
  wait_at_gate();
  is_stopping = 1;
  pthread_barrier_wait(&barrier);
}

static void* outlive_main(void* main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  wait_at_gate();
  return worker(NULL);
}

static void main_exits(void) {
  pthread_create(&threads[0], NULL, outlive_main, (void*)pthread_self());
  pthread_exit(NULL);
}

static void forks(void) {
  if (fork() == 0) work(NULL);
  wait(NULL);
}

// The middle process of three ends before the last one works.
static void orphans(void) {
  int ends[2];
  char byte;
  if (pipe(ends) != 0) exit(98);
  if (fork() == 0) {
    const pid_t middle = getpid();
    if (fork() != 0) _exit(0);
    while (getppid() == middle) usleep(1000);
    work(NULL);
    _exit(0);
  }
  close(ends[1]);
  if (read(ends[0], &byte, 1) != 0) exit(98);
}

static void* replace_program(void* unused) {
  work(unused);
  execl("/proc/self/exe", "task_shapes", "together", "1", "100", NULL);
  exit(98);
}

static void thread_execs(void) {
  start_threads(1, replace_program);
  join_threads(1);
}

static void undumpable(void) {
  prctl(PR_SET_DUMPABLE, 0);
  wait_at_gate();
}

#define SHAPE(name) \
  { #name, name }

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kShapes[] = {SHAPE(together),   SHAPE(in_turn), SHAPE(among_idlers),
                 SHAPE(main_exits), SHAPE(relay),   SHAPE(thread_execs),
                 SHAPE(undumpable), SHAPE(forks),   SHAPE(orphans)};
  if (argc != 4) return 2;
  count = atoi(argv[2]);
  work_ms = atof(argv[3]);
  for (size_t i = 0; i < sizeof kShapes / sizeof *kShapes; ++i) {
    if (strcmp(argv[1], kShapes[i].name) == 0) kShapes[i].run();
  }
  return 0;
}
