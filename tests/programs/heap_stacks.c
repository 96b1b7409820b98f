// Allocates under stacks that are hard to walk.
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "heap_sites.h"

SITE void leaf(size_t size) { CHURN(size); }
SITE void recurse(int depth) { depth > 1 ? recurse(depth - 1) : leaf(10), kept(NULL); }
SITE void deep(void) { recurse(100), kept(NULL); }

SITE void at_each_level(int depth) {
  leaf(10);
  if (depth > 1) at_each_level(depth - 1), kept(NULL);
}
SITE void very_deep(void) { at_each_level(100000), kept(NULL); }

SITE void with_alloca(size_t size) { kept(alloca(size)), leaf(10), kept(NULL); }

SITE void realigned(size_t size) {
  _Alignas(256) char wide[256];
  kept(wide), kept(alloca(size)), with_alloca(size), kept(NULL);
}

SITE void odd_frames(void) {
  for (volatile size_t size = 100; size <= 100000; size *= 10) realigned(size);
}

SITE void handler(int number) { leaf(number), kept(NULL); }
SITE void interrupted(void) { raise(SIGUSR1), kept(NULL); }

SITE void in_handler(void) {
  static char other_stack[32768];
  sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
  for (volatile int i = 0; i < 2; i++) {
    const struct sigaction action = {.sa_handler = handler, .sa_flags = i ? SA_ONSTACK : 0};
    sigaction(SIGUSR1, &action, NULL);
    interrupted();
  }
}

static ucontext_t outside, inside;

SITE void coroutine(void) {
  for (;;) leaf(10), swapcontext(&inside, &outside);
}

SITE void switching(void) {
  static char stack[65536];
  getcontext(&inside);
  inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&inside, coroutine, 0);
  for (volatile int i = 0; i < 5; i++) swapcontext(&outside, &inside), leaf(1);
}

SITE void shared(void) { recurse(3), kept(NULL); }
SITE void left(void) { shared(), kept(NULL); }
SITE void right(void) { shared(), kept(NULL); }

SITE void two_callers(void) {
  for (volatile int i = 0; i < 300; i++) i % 3 ? left() : right();
}

SITE void* on_small_stack(void* unused) { return in_handler(), deep(), kept(unused); }

SITE void small_stack(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
  CHECK(pthread_create(&thread, &attributes, on_small_stack, NULL) == 0);
  pthread_join(thread, NULL);
}

// The return address of the call lies in the code of the caller's next line.
static inline __attribute__((always_inline)) void* ends_in_call(void) { return malloc(10); }

SITE void inlining(void) {
  void* block = ends_in_call();
  kept(block);
}

int main(int argc, char** argv) {
  SCENARIO(deep);
  SCENARIO(very_deep);
  SCENARIO(odd_frames);
  SCENARIO(in_handler);
  SCENARIO(switching);
  SCENARIO(two_callers);
  SCENARIO(small_stack);
  SCENARIO(inlining);
  return 2;
}
