// Allocates under memory limits, and says how much of its limit is left for it.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap_sites.h"

enum { kMostThreads = 300, kRounds = 200 };

static char** arguments;
static pthread_barrier_t barrier;
static pthread_t threads[kMostThreads];
static int thread_count;

SITE void* produce(void) { return LEAK(64); }
SITE void in_child(void) { LEAK(300); }

static void churn(void) {
  for (int i = 0; i < kRounds; i++) free(produce());
}

// Past the hooks, so that it is not counted.
static long map(size_t size) {
  return syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static size_t room_bytes(void) {
  size_t room = 0;
  for (size_t step = 1UL << 36; step >= 4096; step /= 2) {
    const long address = map(room + step);
    if (address == -1) continue;
    room += step;
    syscall(SYS_munmap, address, room);
  }
  return room;
}

static void print(size_t number) {
  char line[32];
  const int length = snprintf(line, sizeof line, "%zu\n", number);
  CHECK(write(1, line, length) == length);
}

static void print_room(void) { print(room_bytes()); }

static void set_limit(rlim_t bytes) {
  CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, RLIM_INFINITY}) == 0);
}

static void start_threads(int count, void* (*work)(void*)) {
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 64 << 10);
  pthread_barrier_init(&barrier, NULL, count + 1);
  for (thread_count = 0; thread_count < count; thread_count++) {
    CHECK(pthread_create(&threads[thread_count], &small_stack, work, NULL) == 0);
  }
}

static void join_threads(void) {
  while (thread_count > 0) pthread_join(threads[--thread_count], NULL);
}

static void meet(void) { pthread_barrier_wait(&barrier); }

static void wait_for(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void* churn_twice(void* unused) {
  churn(), meet(), meet();
  churn(), meet(), meet();
  return unused;
}

SITE void with_threads(void) {
  start_threads(atoi(arguments[2]), churn_twice);
  meet(), meet(), meet(), print_room(), meet();
  join_threads();
}

SITE void lowering(void) {
  start_threads(kMostThreads, churn_twice);
  meet(), set_limit(100 << 20), print_room(), meet();
  meet(), print_room(), meet();
  join_threads();
}

static void* churn_long(void* unused) {
  for (int i = 0; i < 500; i++) churn(), usleep(100);
  return unused;
}

SITE void lowering_often(void) {
  start_threads(8, churn_long);
  for (int i = 0; i < 20; i++) {
    set_limit(500 << 20), usleep(500);
    set_limit(RLIM_INFINITY), usleep(500);
  }
  join_threads();
}

SITE void generations(void) {
  for (int i = 0; i < 30; i++) {
    churn();
    const pid_t child = fork();
    if (child != 0) return wait_for(child);
  }
  print_room();
}

// Each path through it is a stack of its own.
SITE void branch(int depth, unsigned path) {
  if (depth == 0) return free(produce());
  if (path & 1) {
    branch(depth - 1, path >> 1), kept(NULL);
  } else {
    branch(depth - 1, path >> 1), kept(&path);
  }
}

SITE void many_stacks(void) {
  for (unsigned path = 0; path < 1 << 16; path++) branch(16, path);
  print_room();
}

SITE void deep(void) { branch(3000, 0); }

static int deny_mremap(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
}

// Each of these takes away a way in which a new thread or child could map a segment.
SITE void isolating(void) {
  if (strcmp(arguments[2], "user") == 0) CHECK(setuid(65534) == 0);
  if (strcmp(arguments[2], "namespace") == 0) CHECK(unshare(CLONE_NEWIPC) == 0);
  if (strcmp(arguments[2], "filter") == 0) CHECK(deny_mremap() == 0);
  start_threads(40, churn_twice);
  meet();
  const pid_t child = fork();
  if (child == 0) in_child(), _exit(0);
  wait_for(child);
  meet(), meet(), meet();
  join_threads();
}

// The child has room for its blocks, since the heap has grown before, but for nothing else.
SITE void exhausted(void) {
  churn();
  set_limit(0);
  const pid_t child = fork();
  if (child == 0) in_child(), _exit(0);
  wait_for(child);
}

static volatile sig_atomic_t signal_count;
SITE void map_in_handler(int number) {
  void* page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED && munmap(page, 4096) == 0);
  signal_count += number == SIGUSR1;
}

static void* churn_until_signalled(void* unused) {
  size_t rounds = 0;
  for (; signal_count < 200; rounds++) churn();
  print(rounds), meet();
  return unused;
}

SITE void under_signals(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = map_in_handler}, NULL);
  start_threads(1, churn_until_signalled);
  while (signal_count < 200) {
    const int before = signal_count;
    pthread_kill(threads[0], SIGUSR1);
    while (signal_count == before) usleep(50);
  }
  meet();
  join_threads();
}

SITE void few_blocks(void) { *(volatile char*)LEAK(10) = 1; }
SITE void many_blocks(void) {
  for (int i = 0; i < 400000; i++) *(volatile char*)LEAK(100) = 1;
}
// The histograms of these need more than the first view of the tallies.
SITE void histograms(int depth) {
  *(volatile char*)LEAK(1000) = 1;
  if (depth > 1) histograms(depth - 1), kept(NULL);
}

SITE void accessing(void) { few_blocks(), histograms(40), many_blocks(), print_room(); }

SITE void waiting(void) {
  char byte = 0;
  few_blocks(), print(getpid());
  CHECK(read(0, &byte, 1) == 0);
}

int main(int argc, char** argv) {
  arguments = argv;
  mallopt(M_ARENA_MAX, 1);  // how many more there would be depends on timing
  SCENARIO(with_threads);
  SCENARIO(lowering);
  SCENARIO(lowering_often);
  SCENARIO(generations);
  SCENARIO(many_stacks);
  SCENARIO(deep);
  SCENARIO(isolating);
  SCENARIO(exhausted);
  SCENARIO(under_signals);
  SCENARIO(accessing);
  SCENARIO(waiting);
  return 2;
}
