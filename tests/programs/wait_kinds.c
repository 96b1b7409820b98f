// Waits in every way at once, each in a thread and a function of its own, for about 300 ms. It
// prints the names of those that this machine does not allow. Usage: wait_kinds [MS_OF_DISK]
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "stopwatch.h"

enum { kWaitUs = 300000, kPageBytes = 4096 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t work;
static int pipe_fds[2], client_fd, fault_fd;
static volatile char* absent_page;
static char byte;
static long disk_us;

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function.
#define WAITER(name, statement)                        \
  __attribute__((noinline)) void* name(void* unused) { \
    pthread_setname_np(pthread_self(), #name);         \
    (void)(statement);                                 \
    KEEP_FRAME();                                      \
    return unused;                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

WAITER(on_mutex, pthread_mutex_lock(&mutex))
WAITER(on_rwlock, pthread_rwlock_rdlock(&rwlock))
WAITER(on_file_lock, flock(open("lock", O_RDONLY), LOCK_EX))
WAITER(on_pipe, !read(pipe_fds[0], &byte, 1))
WAITER(on_socket, recv(client_fd, &byte, 1, 0))
WAITER(on_timer, usleep(kWaitUs))
WAITER(on_empty_poll, poll(NULL, 0, kWaitUs / 1000))
WAITER(on_child, wait(NULL))
WAITER(on_work, sem_wait(&work))
WAITER(on_page, absent_page ? *absent_page : puts("on_page"))

__attribute__((noinline)) void* on_disk(void* unused) {
  pthread_setname_np(pthread_self(), "on_disk");
  static char block[1 << 20];
  const int fd = open("data", O_WRONLY | O_CREAT, 0600);
  const long end_us = wall_us() + disk_us;
  long count = 0;
  for (; count < 30 || wall_us() < end_us; ++count) {
    if (pwrite(fd, block, sizeof block, count % 30 * (long)sizeof block) > 0) fsync(fd);
  }
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  if (usage.ru_nvcsw < count) puts("on_disk");
  return unused;
}

// Returns the server's end.
static int connect_to_self(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  client_fd = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, &address, size) || listen(listener, 1) ||
      getsockname(listener, &address, &size) || connect(client_fd, &address, size)) {
    _exit(1);
  }
  return accept(listener, NULL, NULL);
}

// A fault on it lasts until `fault_fd` is closed.
static char* map_absent_page(void) {
  char* page = mmap(NULL, kPageBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct uffdio_api api = {.api = UFFD_API};
  struct uffdio_register range = {{(unsigned long)page, kPageBytes}, UFFDIO_REGISTER_MODE_MISSING};
  fault_fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
  return ioctl(fault_fd, UFFDIO_API, &api) || ioctl(fault_fd, UFFDIO_REGISTER, &range) ? NULL
                                                                                       : page;
}

int main(int argc, char** argv) {
  disk_us = argc > 1 ? 1000 * atol(argv[1]) : 0;
  if (fork() == 0) return usleep(kWaitUs);
  const int lock_fd = open("lock", O_RDONLY | O_CREAT, 0600);
  const int server_fd = connect_to_self();
  absent_page = map_absent_page();
  if (pipe(pipe_fds) || flock(lock_fd, LOCK_EX) || sem_init(&work, 0, 0)) return 1;
  pthread_mutex_lock(&mutex);
  pthread_rwlock_wrlock(&rwlock);

  void* (*const waiters[])(void*) = {on_mutex,  on_rwlock, on_file_lock,  on_pipe,
                                     on_socket, on_timer,  on_empty_poll, on_child,
                                     on_work,   on_page,   on_disk};
  enum { kCount = sizeof waiters / sizeof waiters[0] };
  pthread_t threads[kCount];
  for (int i = 0; i < kCount; ++i) pthread_create(&threads[i], NULL, waiters[i], NULL);
  pthread_join(threads[5], NULL);

  pthread_mutex_unlock(&mutex);
  pthread_rwlock_unlock(&rwlock);
  sem_post(&work);
  close(lock_fd), close(pipe_fds[1]), close(server_fd), close(fault_fd);
  for (int i = 0; i < kCount; ++i) {
    if (i != 5) pthread_join(threads[i], NULL);
  }
}
