// Like a lightly loaded server: serve() computes for some 40 µs, and then await_request() waits for
// another thread's next request. Prints the share of its CPU time that the server spent in serve().
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

enum { kRequests = 20000 };
static int requests[2];

__attribute__((noinline)) void serve(void) { run_steps(30000); }

__attribute__((noinline)) void await_request(void) {
  char byte;
  if (read(requests[0], &byte, 1) != 1) _exit(1);
  KEEP_FRAME();
}

static void* send_requests(void* argument) {
  for (int i = 0; i < kRequests; ++i) {
    usleep(100);
    if (write(requests[1], "", 1) != 1) _exit(1);
  }
  return argument;
}

static long wall_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare(const void* left, const void* right) {
  return (*(const long*)left > *(const long*)right) - (*(const long*)left < *(const long*)right);
}

int main(void) {
  static long serve_ns[kRequests];
  pthread_t client;
  if (pipe(requests) != 0) return 1;
  pthread_create(&client, NULL, send_requests, NULL);
  for (int i = 0; i < kRequests; ++i) {
    await_request();
    const long start_ns = wall_ns();
    serve();
    serve_ns[i] = wall_ns() - start_ns;
  }
  const double cpu_ns = thread_cpu_ms() * 1e6;
  pthread_join(client, NULL);
  // The median leaves out the calls in which the thread lost its CPU.
  qsort(serve_ns, kRequests, sizeof *serve_ns, compare);
  const long median_ns = serve_ns[kRequests / 2];
  printf("%f\n", (double)median_ns * kRequests / cpu_ns);
}
