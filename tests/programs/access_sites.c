// Each function allocates at one place and touches its blocks in a way that has an exact answer.
// With "kill" it ends by SIGKILL. With "fork" a child runs `in_child` too.
#include <pthread.h>
#include <signal.h>
#include <sonde/dhat.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noinline)) void

static void* volatile keep;

static void release(const volatile void* block) {
  keep = (void*)block;
  free(keep);
  keep = NULL;
}

SITE every_width(void) {
  volatile char* block = malloc(32);
  block[0] = 1;
  *(volatile uint16_t*)(block + 2) = 2;
  *(volatile uint32_t*)(block + 4) = 3;
  *(volatile uint64_t*)(block + 8) = 4;
  for (int i = 0; i < 3; i++) keep = *(void* volatile*)(block + 8);
  release(block);
}

static __attribute__((noinline)) void one_of_many(void) {
  volatile int* block = malloc(12);
  block[1] = 1;
  block[2] = block[1];
  release(block);
}

static __attribute__((noinline)) void mixed_sizes(size_t size) {
  volatile char* block = malloc(size);
  block[0] = 1;
  release(block);
}

SITE untouched(void) { release(calloc(50, 100)); }

SITE largest_automatic(void) {
  volatile char* block = malloc(1024);
  block[1023] = 1;
  release(block);
}

SITE not_requested(void) {
  volatile char* block = malloc(1025);
  block[1024] = 1;
  release(block);
}

SITE requested(void) {
  volatile char* block = keep = malloc(4096);
  block[5] = 1;
  histogram_memory(block + 100);
  for (int i = 0; i < 7; i++) block[2000] = (char)i;
}

SITE many_pages(void) {
  volatile char* block = malloc(1 << 20);
  for (int i = 0; i < 1 << 20; i += 1024) block[i] = 1;
  block[(1 << 20) - 1] = block[0];
  release(block);
}

SITE grown(void) {
  keep = malloc(100);
  keep = realloc(keep, 300);
  ((volatile char*)keep)[299] = 1;
  release(realloc(keep, 40));
}

SITE hot(void) {
  volatile char* block = malloc(2);
  for (int i = 0; i < 70000; i++) block[1] = 1;
  release(block);
}

static void* use_slot(void* slot) {
  for (int i = 0; i < 1000; i++) *(volatile int*)slot = *(volatile int*)slot + 1;
  return NULL;
}

SITE shared_by_threads(void) {
  int* slots = calloc(5, sizeof(int));
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, use_slot, &slots[i]);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  release(slots);
}

SITE in_child(void) {
  volatile char* block = malloc(4);
  block[2] = block[3] = 1;
  release(block);
}

SITE before_fork(void) {
  volatile char* block = malloc(4);
  block[0] = 1;
  if (fork() == 0) {
    block[1] = 1;
    in_child();
    release(block);
    _exit(0);
  }
  wait(NULL);
  block[0] = 2;
  release(block);
}

int main(int count, char** arguments) {
  const char* ending = count > 1 ? arguments[1] : "";
  every_width();
  for (volatile int i = 0; i < 100; i++) one_of_many();
  for (volatile size_t size = 10; size <= 30; size += 10) mixed_sizes(size);
  untouched();
  largest_automatic();
  not_requested();
  many_pages();
  grown();
  hot();
  shared_by_threads();
  requested();
  if (strcmp(ending, "fork") == 0) before_fork();
  if (strcmp(ending, "kill") == 0) kill(getpid(), SIGKILL);
  return 0;
}
