// Like a lightly loaded server: serve() computes for some 40 µs, and then await_request() waits for
// another thread's next request.
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "burn.h"

enum { kRequests = 6000 };
static int requests[2];

__attribute__((noinline)) void serve(void) {
  uint64_t value = 1;
  for (int step = 0; step < 30000; ++step) {
    value = value * 6364136223846793005U + 1;
    __asm__ volatile("" : "+r"(value));
  }
}

__attribute__((noinline)) void await_request(void) {
  char byte;
  if (read(requests[0], &byte, 1) != 1) _exit(1);
  KEEP_FRAME();
}

static void* send_requests(void* argument) {
  for (int i = 0; i < kRequests; ++i) {
    usleep(300);
    if (write(requests[1], "", 1) != 1) _exit(1);
  }
  return argument;
}

int main(void) {
  pthread_t client;
  if (pipe(requests) != 0) return 1;
  pthread_create(&client, NULL, send_requests, NULL);
  for (int i = 0; i < kRequests; ++i) {
    await_request();
    serve();
  }
  pthread_join(client, NULL);
}
