// Allocates in threads and processes, and ends in various ways.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap_sites.h"

static char** arguments;

SITE void* before(void) { return LEAK(1000); }
SITE void after(void) { LEAK(20); }
SITE void in_child(void) { LEAK(300); }
SITE void* resize(void* block, size_t size) { return kept(realloc(block, size)); }

static void run_threads(int count, void* (*work)(void*)) {
  pthread_t threads[300];
  for (long i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, work, (void*)i) == 0);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static pthread_barrier_t barrier;
static void* handed[300][100];
static int thread_count;

SITE void* produce(void) { return LEAK(64); }

SITE void* hand_on(void* number) {
  const long own = (long)number, next = (own + 1) % thread_count;
  for (int round = 0; round < 5; round++) {
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 100; i++) handed[own][i] = produce();
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 100; i++) free(i % 2 ? handed[next][i] : resize(handed[next][i], 32));
  }
  return NULL;
}

SITE void threads(void) {
  thread_count = atoi(arguments[2]);
  pthread_barrier_init(&barrier, NULL, thread_count);
  run_threads(thread_count, hand_on);
}

static pthread_key_t key;

SITE void at_thread_end(void* block) { free(block), CHURN(5); }
SITE void* set_key(void* unused) { return pthread_setspecific(key, before()), unused; }

SITE void brief_threads(void) {
  pthread_key_create(&key, at_thread_end);
  for (int i = 0; i < 300; i++) run_threads(4, set_key);
}

static void wait_for(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

SITE void forking(void) {
  void *freed = before(), *resized = before();
  const pid_t child = fork();
  if (child == 0) in_child(), free(freed), resize(resized, 77), exit(0);
  wait_for(child);
  free(freed), after();
}

SITE void* fork_often(void* number) {
  for (int i = 0; i < 25; i++) {
    for (int j = 0; j < 100; j++) free(produce());
    const pid_t child = fork();
    if (child == 0) in_child(), _exit(0);
    wait_for(child);
  }
  return number;
}

SITE void forking_threads(void) { run_threads(4, fork_often); }

// Starts this program again in the way that is named, with an empty environment.
SITE void starting(void) {
  char *self = arguments[0], *words[] = {self, "in_child", NULL}, *empty[] = {NULL};
  const char* way = arguments[2];
  char command[4096];
  snprintf(command, sizeof command, "%s in_child", self);
  pid_t child = 0;
  before();
  clearenv();
  if (strcmp(way, "posix_spawn") == 0) {
    CHECK(posix_spawn(&child, self, NULL, NULL, words, empty) == 0);
  } else if (strcmp(way, "posix_spawnp") == 0) {
    CHECK(posix_spawnp(&child, self, NULL, NULL, words, NULL) == 0);
  } else if (strcmp(way, "vfork") == 0) {
    if ((child = vfork()) == 0) execve(self, words, empty), _exit(1);
  } else if ((child = fork()) == 0) {
    if (strcmp(way, "execl") == 0) execl(self, self, "in_child", NULL);
    if (strcmp(way, "execle") == 0) execle(self, self, "in_child", NULL, empty);
    if (strcmp(way, "execlp") == 0) execlp(self, self, "in_child", NULL);
    if (strcmp(way, "execv") == 0) execv(self, words);
    if (strcmp(way, "execvp") == 0) execvp(self, words);
    if (strcmp(way, "fexecve") == 0) fexecve(open(self, O_RDONLY), words, empty);
    if (strcmp(way, "execveat") == 0) execveat(AT_FDCWD, self, words, empty, 0);
    if (strcmp(way, "proc_self_exe") == 0) execv("/proc/self/exe", words);
    _exit(1);
  }
  wait_for(child);
  after();
}

SITE void replacing(void) {
  before();
  execl("/no/such/program", "program", NULL);
  after();
  execl(arguments[0], arguments[0], "in_child", NULL);
}

SITE void ending(void) {
  for (int i = 0; i < 50000; i++) free(produce());
  before();
  const int signal_number = atoi(arguments[2]);
  if (signal_number == SIGSEGV) *(volatile int*)kept(NULL) = 1;
  if (signal_number != 0) raise(signal_number);
  _exit(3);
}

// Once its input ends, it allocates far more than the channel holds.
SITE void outliving(void) {
  char byte = 0;
  before();
  CHECK(write(1, "ready\n", 6) == 6 && read(0, &byte, 1) == 0);
  for (int i = 0; i < 200000; i++) free(produce());
  forking();
  CHECK(write(1, "done\n", 5) == 5);
}

static volatile sig_atomic_t signal_count;
static void count_signal(int number) { signal_count += number == SIGALRM; }

SITE void under_signals(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  for (int i = 0; i < 500000; i++) free(produce());
  CHECK(signal_count > 0);
}

int main(int argc, char** argv) {
  arguments = argv;
  SCENARIO(threads);
  SCENARIO(brief_threads);
  SCENARIO(forking);
  SCENARIO(forking_threads);
  SCENARIO(in_child);
  SCENARIO(starting);
  SCENARIO(replacing);
  SCENARIO(ending);
  SCENARIO(outliving);
  SCENARIO(under_signals);
  return 2;
}
