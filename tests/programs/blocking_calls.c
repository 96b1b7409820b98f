// Makes blocking calls of many kinds in an order that the seed gives, with work between them, and
// logs each result. Ignored signals rain on it all the while. The log is the same in every run that
// nothing disturbs. Usage: blocking_calls SEED STEPS THREADS
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "io_uring_wait.h"

enum { kMostBytes = 2 << 20, kMostThreads = 8 };

typedef struct {
  unsigned seed;
  long steps;
  long ring;  // it stays open: closing one interrupts its thread later, as a signal would
  unsigned char* bytes;
  FILE* log;
  char* text;
  size_t text_size;
} Worker;

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static long result_of(long result) { return result < 0 ? -errno : result; }

// The other end of a pipe or a socket. It feeds `size` bytes, or else reads to the end.
typedef struct {
  int fd;
  long size;
  const unsigned char* bytes;
  long wrong_count;
} Peer;

static void* drain(void* argument) {
  Peer* peer = argument;
  unsigned char block[16384];
  for (long count; (count = read(peer->fd, block, sizeof block)) > 0; peer->size += count) {
    peer->wrong_count +=
        peer->size + count > kMostBytes || memcmp(block, peer->bytes + peer->size, count) != 0;
  }
  return NULL;
}

static void* feed(void* argument) {
  Peer* peer = argument;
  for (long done = 0, count = 1; done < peer->size && count > 0; done += count) {
    const long left = peer->size - done;
    count = send(peer->fd, peer->bytes + done, left < 30000 ? left : 30000, MSG_NOSIGNAL);
  }
  return NULL;
}

static void transfer(Worker* worker) {
  static const char* const kNames[] = {"write",   "writev",       "send",    "sendmsg",  "sendfile",
                                       "waitall", "file to file", "urandom", "getrandom"};
  const unsigned kind = (unsigned)rand_r(&worker->seed) % 9;
  const long size = kMostBytes / 4 + rand_r(&worker->seed) % (kMostBytes * 3 / 4);
  unsigned char* scratch = worker->bytes + kMostBytes;
  int ends[2];
  if (kind < 2 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) abort();
  const int file = memfd_create("source", 0);
  const int other = kind == 7 ? open("/dev/urandom", O_RDONLY) : memfd_create("copy", 0);
  if (write(file, worker->bytes, size) != size) abort();
  Peer peer = {ends[0], kind == 5 ? size : 0, worker->bytes, 0};
  pthread_t thread;
  pthread_create(&thread, NULL, kind == 5 ? feed : drain, &peer);

  unsigned char* base = kind == 7 ? scratch : worker->bytes;
  struct iovec parts[2] = {{base, size / 3}, {base + size / 3, size - size / 3}};
  const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
  off_t offset = 0;
  const long moved = result_of(kind == 0   ? write(ends[1], base, size)
                               : kind == 1 ? writev(ends[1], parts, 2)
                               : kind == 2 ? send(ends[1], base, size, 0)
                               : kind == 3 ? sendmsg(ends[1], &message, 0)
                               : kind == 4 ? sendfile(ends[1], file, &offset, size)
                               : kind == 5 ? recv(ends[1], scratch, size, MSG_WAITALL)
                               : kind == 6 ? sendfile(other, file, &offset, size)
                               : kind == 7 ? readv(other, parts, 2)
                                           : getrandom(scratch, size, 0));
  close(ends[1]);
  pthread_join(thread, NULL);
  fprintf(worker->log, "%s: %ld of %ld, peer %ld, wrong %ld\n", kNames[kind], moved, size,
          peer.size, peer.wrong_count);
  close(ends[0]);
  close(file);
  close(other);
}

static long wait_of_kind(int kind, int socket, long ring, int duration_ms) {
  struct timespec duration = {0, duration_ms * 1000000L};
  struct timeval time = {0, duration_ms * 1000L};
  struct pollfd watched = {socket, POLLIN, 0};
  struct epoll_event event;
  sigset_t never;
  sigemptyset(&never);
  sigaddset(&never, SIGPWR);
  sem_t semaphore;
  char byte = 0;
  long result = 0;
  switch (kind) {
    case 0: return result_of(nanosleep(&duration, NULL));
    case 1: return result_of(poll(&watched, 1, duration_ms));
    case 2: return result_of(select(0, NULL, NULL, NULL, &time));
    case 3: return result_of(ppoll(&watched, 1, &duration, &never));
    case 4: return result_of(sigtimedwait(&never, NULL, &duration));
    case 5:
      setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
      return result_of(recv(socket, &byte, 1, 0));
    case 6: {
      const int epoll = epoll_create1(0);
      result = result_of(epoll_wait(epoll, &event, 1, duration_ms));
      close(epoll);
      return result;
    }
    case 7:
      sem_init(&semaphore, 0, 0);
      clock_gettime(CLOCK_REALTIME, &duration);
      duration.tv_nsec += duration_ms * 1000000L;
      duration.tv_sec += duration.tv_nsec / 1000000000;
      duration.tv_nsec %= 1000000000;
      return result_of(sem_timedwait(&semaphore, &duration));
    default:
      return ring < 0 ? result_of(nanosleep(&duration, NULL))
                      : wait_in_io_uring(ring, duration.tv_nsec);
  }
}

// One that began anew at each ignored signal would never end.
static void time_out(Worker* worker) {
  const int kind = rand_r(&worker->seed) % 9;
  const int duration_ms = 4 + rand_r(&worker->seed) % 12;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) abort();
  const double start_ms = now_ms();
  const long result = wait_of_kind(kind, ends[0], worker->ring, duration_ms);
  const double late_ms = now_ms() - start_ms - duration_ms;
  // A socket's is counted in ticks of the kernel.
  const double earliest_ms = kind == 5 ? -10 : 0;
  fprintf(worker->log, "wait %d: %ld, %s\n", kind, result,
          late_ms < earliest_ms ? "early"
          : late_ms > 5000      ? "late"
                                : "on time");
  close(ends[0]);
  close(ends[1]);
}

static _Thread_local volatile sig_atomic_t handled_count;
static void count_signal(int number) { handled_count += number != 0; }

static void* signal_later(void* thread) {
  burn_ms(1);
  pthread_kill(*(pthread_t*)thread, SIGUSR1);
  return NULL;
}

static void take_signals(Worker* worker) {
  const int numbers[] = {SIGPROF, SIGVTALRM, SIGALRM, SIGTRAP, SIGRTMIN, SIGRTMAX};
  const int count = 1 + rand_r(&worker->seed) % 50;
  handled_count = 0;
  for (int i = 0; i < count; ++i) raise(numbers[rand_r(&worker->seed) % 6]);
  sigset_t all;
  sigset_t before;
  sigset_t pending;
  sigfillset(&all);
  // An ignored signal that is blocked here would wake another thread.
  sigdelset(&all, SIGWINCH);
  sigdelset(&all, SIGCHLD);
  sigdelset(&all, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  burn_ms(5);
  sigpending(&pending);
  pthread_t self = pthread_self();
  pthread_t thread;
  pthread_create(&thread, NULL, signal_later, &self);
  const long result = result_of(sigsuspend(&before));
  fprintf(worker->log, "signals: %d of %d, %s pending, suspend %ld\n", handled_count, count + 1,
          sigisemptyset(&pending) ? "none" : "some", result);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_join(thread, NULL);
}

static void run_child(Worker* worker) {
  const int code = rand_r(&worker->seed) % 100;
  char script[32];
  snprintf(script, sizeof script, "exit %d", code);
  const pid_t child = fork();
  if (child == 0) {
    burn_ms(code % 5);
    if (code % 2) execl("/bin/sh", "sh", "-c", script, NULL);
    _exit(code);
  }
  int status = 0;
  const int is_child = waitpid(child, &status, 0) == child;
  fprintf(worker->log, "child: %d, status %#x\n", is_child, status);
}

__attribute__((noinline)) static void compute(Worker* worker) {
  burn_ms(rand_r(&worker->seed) % 8);
  KEEP_FRAME();
}

static void* work(void* argument) {
  Worker* worker = argument;
  worker->log = open_memstream(&worker->text, &worker->text_size);
  worker->ring = open_io_uring();
  worker->bytes = malloc(2L * kMostBytes);
  for (long i = 0; i < kMostBytes; ++i) worker->bytes[i] = i % 251;
  for (long step = 0; step < worker->steps; ++step) {
    compute(worker);
    const int choice = rand_r(&worker->seed) % 10;
    (choice < 4 ? transfer : choice < 8 ? time_out : choice < 9 ? take_signals : run_child)(worker);
  }
  fclose(worker->log);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 4 || atoi(argv[3]) > kMostThreads) return 2;
  const struct sigaction action = {.sa_handler = count_signal};
  const int handled[] = {SIGUSR1, SIGPROF, SIGVTALRM, SIGALRM, SIGTRAP, SIGRTMIN, SIGRTMAX};
  for (int i = 0; i < 7; ++i) sigaction(handled[i], &action, NULL);
  signal(SIGHUP, SIG_IGN);

  // libc blocks all signals while it starts a thread or a child. If that is the main thread, an
  // ignored signal wakes another, also without sonde. So the main thread only waits.
  const pid_t parent = getpid();
  int gate[2];
  char byte = 0;
  if (pipe(gate)) return 2;
  const pid_t rain = fork();
  if (rain == 0) {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    close(gate[1]);
    if (read(gate[0], &byte, 1) != 1) _exit(0);
    for (int i = 0; kill(parent, i % 2 ? SIGWINCH : SIGHUP) == 0; ++i) usleep(2000);
    _exit(0);
  }
  const int count = atoi(argv[3]);
  Worker workers[kMostThreads];
  pthread_t threads[kMostThreads];
  for (int i = 0; i < count; ++i) {
    workers[i] = (Worker){.seed = atoi(argv[1]) * kMostThreads + i, .steps = atol(argv[2])};
    pthread_create(&threads[i], NULL, work, &workers[i]);
  }
  if (write(gate[1], "", 1) != 1) return 2;
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  kill(rain, SIGKILL);
  waitpid(rain, NULL, 0);
  for (int i = 0; i < count; ++i) fputs(workers[i].text, stdout);
  puts("finished");
}
