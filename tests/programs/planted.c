// Each case is slow for one planted reason, which its comment names. Usage: planted CASE
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "expect.h"

#define OWN_FRAME __attribute__((noinline, noipa)) static
typedef void* (*Body)(void*);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t other_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static atomic_int is_over;

OWN_FRAME void rest(int duration_ms) {
  usleep(duration_ms * 1000);
  KEEP_FRAME();
}

static void run_threads(int count, const Body* bodies) {
  pthread_t threads[8];
  for (long i = 0; i < count; ++i) pthread_create(&threads[i], NULL, bodies[i], (void*)i);
  usleep(700000);
  is_over = 1;
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

// NOLINTBEGIN(bugprone-macro-parentheses): these define functions.
#define STEP(name, statements) \
  OWN_FRAME void name(void) {  \
    statements;                \
    KEEP_FRAME();              \
  }
#define LOOP(name, statements)           \
  OWN_FRAME void* name(void* argument) { \
    while (!is_over) {                   \
      statements;                        \
    }                                    \
    return argument;                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define WITH(lock, statement) pthread_mutex_lock(&(lock)), statement, pthread_mutex_unlock(&(lock))

// The mutex is held during rebuild > rest, and not during cool_down > rest.
STEP(rebuild, WITH(mutex, rest(40)))
STEP(cool_down, rest(15))
STEP(consult, WITH(mutex, (void)0))
LOOP(keeper, cool_down(); rebuild())
LOOP(reader, consult(); usleep(1000))
static void helper_of_two_callers(void) { run_threads(3, (Body[]){keeper, reader, reader}); }

// Each mutex has its own holder: rebuild that of consult, and rotate that of append.
STEP(rotate, WITH(other_mutex, rest(40)))
STEP(append, WITH(other_mutex, (void)0))
LOOP(rotator, rotate(); usleep(10000))
LOOP(logger, append(); usleep(1000))
static void two_locks(void) { run_threads(4, (Body[]){keeper, reader, rotator, logger}); }

// Four threads share one slot, and each keeps it during `query`.
STEP(query, rest(10))
STEP(with_database, sem_wait(&semaphore); query(); sem_post(&semaphore))
LOOP(client, with_database(); usleep(1000))
static void semaphore_of_one(void) {
  sem_init(&semaphore, 0, 1);
  run_threads(4, (Body[]){client, client, client, client});
}

// The same with a condition variable, and no pause between the requests.
static long next_ticket;
static long served_ticket;
STEP(enter_gate, pthread_mutex_lock(&mutex); const long ticket = next_ticket++;
     while (ticket != served_ticket) pthread_cond_wait(&changed, &mutex);
     pthread_mutex_unlock(&mutex))
STEP(leave_gate, WITH(mutex, ++served_ticket); pthread_cond_broadcast(&changed))
LOOP(eager_client, enter_gate(); query(); leave_gate())
static void turnstile(void) { run_threads(3, (Body[]){eager_client, eager_client, eager_client}); }

// Six workers have next to nothing to do. The time goes to `grind`, in the thread that feeds them.
static int job_count;
STEP(stand_by, pthread_mutex_lock(&mutex);
     while (job_count == 0 && !is_over) pthread_cond_wait(&changed, &mutex);
     job_count -= job_count > 0; pthread_mutex_unlock(&mutex))
STEP(small_job, rest(1))
STEP(grind, burn_ms(20))
LOOP(pooled, stand_by(); small_job())
OWN_FRAME void* feeder(void* argument) {
  while (!is_over) {
    grind();
    WITH(mutex, ++job_count);
    pthread_cond_signal(&changed);
  }
  WITH(mutex, pthread_cond_broadcast(&changed));
  return argument;
}
static void idle_pool(void) {
  run_threads(7, (Body[]){feeder, pooled, pooled, pooled, pooled, pooled, pooled});
}

// One of two threads has five times the other's part of each step.
static pthread_barrier_t barrier;
OWN_FRAME void relax(double duration_ms) { burn_ms(duration_ms); }
OWN_FRAME void* solver(void* index) {
  for (int step = 0; step < 15; ++step) {
    relax(index ? 30 : 6);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}
static void uneven_barrier(void) {
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_t thread;
  pthread_create(&thread, NULL, solver, &thread);
  solver(NULL);
  pthread_join(thread, NULL);
}

// The reader of a FIFO waits for its writer, and not for a disk.
STEP(open_channel, close(open("channel", O_RDONLY)))
static void late_writer(void) {
  EXPECT(mkfifo("channel", 0600) == 0);
  if (fork() == 0) {
    rest(400);
    _exit(open("channel", O_WRONLY) < 0);
  }
  open_channel();
  wait(NULL);
}

// A worker gets its jobs at once, and then polls a slow backend for each.
static int jobs[2];
static int backend[2];
static void poll_and_read(int fd) {
  struct pollfd watched = {fd, POLLIN, 0};
  char byte = 0;
  EXPECT(poll(&watched, 1, -1) == 1 && read(fd, &byte, 1) == 1);
}
STEP(call_backend, EXPECT(write(backend[0], "", 1) == 1); poll_and_read(backend[0]))
STEP(serve_one, call_backend())
OWN_FRAME void* proxy(void* unused) {
  for (int i = 0; i < 15; ++i) {
    poll_and_read(jobs[0]);
    serve_one();
    EXPECT(write(jobs[0], "", 1) == 1);
  }
  return unused;
}
static void slow_backend(void) {
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, jobs) == 0);
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, backend) == 0);
  pthread_t thread;
  pthread_create(&thread, NULL, proxy, NULL);
  char byte = 0;
  for (int i = 0; i < 15; ++i) {
    usleep(8000);
    EXPECT(write(jobs[1], "", 1) == 1 && read(backend[1], &byte, 1) == 1);
    rest(30);
    EXPECT(write(backend[1], "", 1) == 1 && read(jobs[1], &byte, 1) == 1);
  }
  pthread_join(thread, NULL);
}

// `digest` is called for 70% by one caller and for 30% by another.
OWN_FRAME void digest(double duration_ms) { burn_ms(duration_ms); }
STEP(sign, digest(350))
STEP(verify, digest(150))
static void hot_helper(void) { sign(), verify(); }

// Both sleep through the same two wrappers: `retry` for three times as long as `throttle`.
OWN_FRAME void delay(int duration_ms) {
  rest(duration_ms);
  KEEP_FRAME();
}
STEP(retry, delay(30))
STEP(throttle, delay(10))
static void sleeps_through_wrappers(void) {
  for (int i = 0; i < 10; ++i) retry(), throttle();
}

int main(int argc, char** argv) {
  CASE(helper_of_two_callers);
  CASE(two_locks);
  CASE(semaphore_of_one);
  CASE(turnstile);
  CASE(idle_pool);
  CASE(uneven_barrier);
  CASE(late_writer);
  CASE(slow_backend);
  CASE(hot_helper);
  CASE(sleeps_through_wrappers);
  return 2;
}
