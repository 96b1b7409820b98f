// Allocates before main, and while thread-local variables are set up.
#include <pthread.h>

#include "heap_sites.h"

static void* earliest;
static _Thread_local char large[100000];

SITE static void before_constructors(void) { earliest = LEAK(11); }
__attribute__((section(".preinit_array"), used)) static void (*preinit)(void) = before_constructors;

__attribute__((constructor(101))) SITE static void in_constructor(void) { CHURN(12); }

// Keys beyond the first 32 have their values on the heap.
SITE static void* in_thread(void* unused) {
  pthread_key_t key = 0;
  for (int i = 0; i < 40; i++) pthread_key_create(&key, NULL);
  pthread_setspecific(key, kept(large));
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, NULL);
  pthread_join(thread, NULL);
  free(kept(realloc(earliest, 100)));
  return 0;
}
