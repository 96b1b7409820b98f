// Does what a tracer can disturb, and exits 0 only if all went as it does alone.
// Usage: unnoticed CASE
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "expect.h"

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void spin_ms(double duration) {
  for (const double end = now_ms() + duration; now_ms() < end;) {
  }
}

// It is forever on its way into a wait, where a stop is most likely to catch it.
static void short_waits(void) {
  const int epoll = epoll_create1(0);
  struct epoll_event event;
  sigset_t never;
  sigemptyset(&never);
  sigaddset(&never, SIGUSR1);
  const struct timespec moment = {0, 20000};
  for (const double end = now_ms() + 1000; now_ms() < end;) {
    EXPECT(epoll_pwait2(epoll, &event, 1, &moment, NULL) == 0 || errno == ENOSYS);
    EXPECT(sigtimedwait(&never, NULL, &moment) == -1 && errno == EAGAIN);
    EXPECT(nanosleep(&moment, NULL) == 0);
  }
}

// Only a traced thread is woken by these.
static void ignored_signals(void) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  while (child == 0 && kill(parent, SIGWINCH) == 0) usleep(20000);
  if (child == 0) _exit(0);
  alarm(60);
  struct epoll_event event;
  const double start = now_ms();
  EXPECT(epoll_wait(epoll_create1(0), &event, 1, 300) == 0);
  EXPECT(now_ms() - start >= 300);
  kill(child, SIGKILL);
}

static void* fork_for_a_while(void* unused) {
  for (const double end = now_ms() + 700; now_ms() < end;) {
    const pid_t child = fork();
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 41
    // Its fork blocks all signals, so a child that ended meanwhile would wake the other thread.
    if (child == 0) pause();
    kill(child, SIGKILL);
#endif
    if (child == 0) _exit(0);
    waitpid(child, NULL, 0);
  }
  return unused;
}

// SIGCHLD can wake a thread other than the one that takes it.
static void children_of_another_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, fork_for_a_while, NULL);
  struct epoll_event event;
  EXPECT(epoll_wait(epoll_create1(0), &event, 1, 800) == 0);
}

// Computes while SIGCHLD comes in a stream, from young children that are stopped and continued.
static void* compute_among_children(void* unused) {
  for (int round = 0; round < 5; ++round) {
    const pid_t sleeper = fork();
    if (sleeper == 0) _exit(pause());
    const pid_t sender = fork();
    while (sender == 0 && kill(sleeper, SIGSTOP) == 0 && kill(sleeper, SIGCONT) == 0) usleep(1);
    if (sender == 0) _exit(0);
    spin_ms(100);
    kill(sleeper, SIGKILL);
    waitpid(sleeper, NULL, 0);
    waitpid(sender, NULL, 0);
  }
  return unused;
}

static void children_of_a_busy_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, compute_among_children, NULL);
  struct epoll_event event;
  EXPECT(epoll_wait(epoll_create1(0), &event, 1, 600) == 0);
  pthread_join(thread, NULL);
}

static volatile sig_atomic_t handled_count;
static void count_signal(int number) { handled_count += number != 0; }

static void handled_signals(void) {
  const struct sigaction action = {.sa_handler = count_signal};
  const int numbers[] = {SIGRTMIN, SIGTRAP, SIGCHLD, SIGSEGV};
  for (int i = 0; i < 4; ++i) sigaction(numbers[i], &action, NULL);
  for (int i = 0; i < 2000; ++i) raise(numbers[i % 4]);
  EXPECT(handled_count == 2000);
  sigaction(SIGALRM, &action, NULL);
  ualarm(50000, 0);
  struct epoll_event event;
  EXPECT(epoll_wait(epoll_create1(0), &event, 1, 60000) == -1 && errno == EINTR);
}

static void long_transfers(void) {
  enum { kSize = 8 << 20, kRounds = 12 };
  static unsigned char block[kSize];
  int ends[2];
  EXPECT(pipe(ends) == 0);
  if (fork() == 0) {
    close(ends[1]);
    long total = 0;
    for (long count; (count = read(ends[0], block, 65536)) > 0; total += count) {
      EXPECT(block[0] == total % kSize % 251 &&
             block[count - 1] == (total + count - 1) % kSize % 251);
    }
    _exit(total != (long)kSize * kRounds);
  }
  const int zero = open("/dev/zero", O_RDONLY);
  for (int round = 0; round < kRounds; ++round) {
    EXPECT(getrandom(block, kSize / 4, 0) == kSize / 4);
    block[kSize - 1] = 1;
    EXPECT(read(zero, block, kSize) == kSize && block[kSize - 1] == 0);
    for (int i = 0; i < kSize; ++i) block[i] = i % 251;
    EXPECT(write(ends[1], block, kSize) == kSize);
  }
  close(ends[1]);
  int status = 1;
  EXPECT(wait(&status) > 0 && status == 0);
}

static void stopped_child(void) {
  const pid_t child = fork();
  if (child == 0) spin_ms(60000);
  int status = 0;
  clockid_t clock = 0;
  struct timespec before;
  struct timespec after;
  clock_getcpuclockid(child, &clock);
  for (int round = 0; round < 5; ++round) {
    usleep(10000);
    kill(child, SIGSTOP);
    EXPECT(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(10000);
    clock_gettime(clock, &before);
    usleep(30000);
    clock_gettime(clock, &after);
    EXPECT((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec < 3000000);
    kill(child, SIGCONT);
    EXPECT(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
  }
  kill(child, SIGTERM);
  EXPECT(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}

static void sleeper_is_left_alone(void) {
  struct rusage before;
  struct rusage after;
  getrusage(RUSAGE_THREAD, &before);
  usleep(500000);
  getrusage(RUSAGE_THREAD, &after);
  EXPECT(after.ru_nvcsw - before.ru_nvcsw <= 4);
}

static void* exec_shell(void* unused) {
  spin_ms(30);
  execl("/bin/sh", "sh", "-c", "exit 0", NULL);
  return unused;
}

static void exec_from_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, exec_shell, NULL);
  spin_ms(60000);
  EXPECT(!"reached");
}

static void* outlive_main(void* unused) {
  spin_ms(100);
  exit(unused != NULL);
}

static void main_ends_first(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, outlive_main, NULL);
  pthread_exit(NULL);
}

int main(int argc, char** argv) {
  CASE(short_waits);
  CASE(ignored_signals);
  CASE(children_of_another_thread);
  CASE(children_of_a_busy_thread);
  CASE(handled_signals);
  CASE(long_transfers);
  CASE(stopped_child);
  CASE(sleeper_is_left_alone);
  CASE(exec_from_thread);
  CASE(main_ends_first);
  return 2;
}
