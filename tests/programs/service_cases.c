// Servers in which a few requests are slow, each for a known reason. Threads are the clients and
// the backends, and all sockets are on loopback or in the working directory.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#include "burn.h"
#include "expect.h"
#include "stopwatch.h"

#define NOINLINE __attribute__((noinline))

enum { kRequestCount = 1500, kSlowEvery = 300, kSlowMs = 80 };

static void send_byte(int fd, char byte) { EXPECT(write(fd, &byte, 1) == 1); }

// 0 at the end. A macro, so that the wait is in the caller, as it is with a bare read().
#define receive_byte(fd)             \
  ({                                 \
    char byte = 0;                   \
    EXPECT(read(fd, &byte, 1) >= 0); \
    byte;                            \
  })

static pthread_t start_thread(const char* name, void* (*function)(void*), long argument) {
  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, function, (void*)argument) == 0);
  pthread_setname_np(thread, name);
  return thread;
}

NOINLINE static void parse(void) { run_steps(50000); }
NOINLINE static void rehash(void) { burn_ms(kSlowMs); }

// Backends ----------------------------------------------------------------------------------------

// A request is the number of milliseconds to take.
static void* run_backend(void* fd) {
  for (char delay_ms; (delay_ms = receive_byte((long)fd)) != 0;) {
    usleep(delay_ms * 1000);
    send_byte((long)fd, 1);
  }
  return NULL;
}

static int connect_to_backend(struct sockaddr* address, socklen_t size) {
  const int listener = socket(address->sa_family, SOCK_STREAM, 0);
  EXPECT(bind(listener, address, size) == 0 && listen(listener, 1) == 0);
  EXPECT(getsockname(listener, address, &size) == 0);
  const int fd = socket(address->sa_family, SOCK_STREAM, 0);
  EXPECT(connect(fd, address, size) == 0);
  start_thread("backend", run_backend, accept(listener, NULL, NULL));
  return fd;
}

static int connect_by_tcp(const char* role) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int fd = connect_to_backend((struct sockaddr*)&address, sizeof address);
  printf("%s %d\n", role, ntohs(address.sin_port));
  return fd;
}

NOINLINE static void rpc(int fd, int delay_ms) {
  send_byte(fd, (char)delay_ms);
  EXPECT(receive_byte(fd) == 1);
}

static void two_backends(void) {
  const int cache = connect_by_tcp("cache");
  const int database = connect_by_tcp("database");
  long cache_us = 0;
  long database_us = 0;
  for (int i = 0; i < 20; ++i) {
    TIME_US(cache_us, rpc(cache, 10));
    TIME_US(database_us, rpc(database, 40));
  }
  printf("cache_us %ld\ndatabase_us %ld\n", cache_us, database_us);
}

// Other things to wait on -------------------------------------------------------------------------

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static int lock_orders[2];
static int lock_replies[2];

// A little longer than rehash(), or the compiler makes one function of the two.
NOINLINE static void compact(void) { burn_ms(kSlowMs + 1); }

static void* run_compactor(void* unused) {
  while (receive_byte(lock_orders[0])) {
    pthread_mutex_lock(&table_lock);
    send_byte(lock_replies[1], 1);
    compact();
    pthread_mutex_unlock(&table_lock);
  }
  return unused;
}

static void start_compactor(void) {
  EXPECT(pipe(lock_orders) == 0 && pipe(lock_replies) == 0);
  start_thread("compactor", run_compactor, 0);
}

// Returns once the lock is held.
static void start_compaction(void) {
  send_byte(lock_orders[1], 1);
  receive_byte(lock_replies[0]);
}

NOINLINE static void look_up(void) {
  pthread_mutex_lock(&table_lock);
  pthread_mutex_unlock(&table_lock);
  KEEP_FRAME();
}

static void* close_later(void* fd) {
  usleep(kSlowMs * 1000);
  close((long)fd);
  return NULL;
}

static void each_kind_of_target(void) {
  struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "secret.sock"};
  rpc(connect_to_backend((struct sockaddr*)&address, sizeof address), kSlowMs);

  const int held = open("secret.db", O_CREAT | O_RDWR, 0600);
  EXPECT(flock(held, LOCK_EX) == 0);
  start_thread("closer", close_later, held);
  EXPECT(flock(open("secret.db", O_RDWR), LOCK_EX) == 0);

  int ends[2];
  EXPECT(pipe(ends) == 0 && dup2(ends[0], 0) == 0);
  start_thread("closer", close_later, ends[1]);
  receive_byte(0);

  start_compactor();
  start_compaction();
  look_up();
}

// More files than a thread keeps the names of.
static void many_targets(void) {
  for (int i = 0; i < 400; ++i) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    sprintf(address.sun_path, "backend-%d.sock", i);
    const int fd = connect_to_backend((struct sockaddr*)&address, sizeof address);
    rpc(fd, 5);
    close(fd);
  }
}

// Servers -----------------------------------------------------------------------------------------

static void (*before_slow_request)(void);

static void* run_client(void* fd) {
  for (int i = 1; i <= kRequestCount; ++i) {
    usleep(300);
    const int is_slow = i % kSlowEvery == kSlowEvery / 2;
    if (is_slow && before_slow_request) before_slow_request();
    send_byte((long)fd, is_slow ? 's' : 'u');
    receive_byte((long)fd);
  }
  close((long)fd);
  return NULL;
}

NOINLINE static char next_request(int fd) { return receive_byte(fd); }

NOINLINE static void serve(void (*handle)(int is_slow)) {
  int ends[2];
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  EXPECT(fflush(stdout) == 0);
  if (before_slow_request) {
    start_thread("client", run_client, ends[1]);
  } else if (fork() == 0) {
    run_client((void*)(long)ends[1]);
    _exit(0);
  } else {
    close(ends[1]);
  }
  for (char request; (request = next_request(ends[0])) != 0; send_byte(ends[0], 1)) {
    parse();
    handle(request == 's');
  }
}

static int database_fd;

NOINLINE static void handle_evenly(int is_slow) { __asm__ volatile("" : : "r"(is_slow)); }
NOINLINE static void handle_with_rehash(int is_slow) {
  if (is_slow) rehash();
  KEEP_FRAME();
}
NOINLINE static void handle_with_query(int is_slow) {
  if (is_slow) rpc(database_fd, kSlowMs);
  KEEP_FRAME();
}
NOINLINE static void handle_with_lock(int is_slow) {
  look_up();
  __asm__ volatile("" : : "r"(is_slow));
}

static void never_slow(void) { serve(handle_evenly); }
static void slow_by_computing(void) { serve(handle_with_rehash); }
static void slow_by_backend(void) {
  database_fd = connect_by_tcp("database");
  serve(handle_with_query);
}
static void slow_by_lock(void) {
  start_compactor();
  before_slow_request = start_compaction;
  serve(handle_with_lock);
}

// It never waits, so only its markers tell the requests apart.
static void with_markers(void) {
  FILE* markers = fopen("marker-1.txt", "w+");
  EXPECT(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(markers), 0) != MAP_FAILED);
  for (int i = 1; i <= kRequestCount; ++i) {
    const long start_us = wall_us();
    parse();
    handle_with_rehash(i % kSlowEvery == kSlowEvery / 2);
    fprintf(markers, "%ld000 %ld000 %s\n", start_us, wall_us(), i % 2 ? "get" : "put");
  }
  fclose(markers);
}

int main(int argc, char** argv) {
  CASE(two_backends);
  CASE(each_kind_of_target);
  CASE(many_targets);
  CASE(never_slow);
  CASE(slow_by_computing);
  CASE(slow_by_backend);
  CASE(slow_by_lock);
  CASE(with_markers);
  return 2;
}
