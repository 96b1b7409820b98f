// Does what each line of its input says, and answers with an empty line.
//   deep MS      works below 48 KB of stack
//   switch N     sleeps N times, briefly
//   nap MS       starts a thread that sleeps for so long
//   spawn N      runs `true` N times, in turn
//   map N        maps and unmaps memory N times
//   load PATH    opens a library that has gated_work
//   call MS      calls that
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

__attribute__((noinline)) void deep(double duration_ms) {
  volatile char room[48 << 10];
  for (size_t i = 0; i < sizeof room; i += 1024) room[i] = 0;
  burn_ms(duration_ms);
}

__attribute__((noinline)) static void* nap(void* duration_ms) {
  usleep((long)duration_ms * 1000);
  KEEP_FRAME();
  return NULL;
}

static void spawn(void) {
  char* arguments[] = {"true", NULL};
  pid_t pid;
  if (posix_spawnp(&pid, "true", NULL, NULL, arguments, NULL) != 0) exit(98);
  waitpid(pid, NULL, 0);
}

static void map(void) {
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

int main(void) {
  void (*work)(double) = NULL;
  pthread_t napper;
  char verb[16];
  char word[1024];
  while (puts("") >= 0 && fflush(stdout) == 0 && scanf("%15s %1023s", verb, word) == 2) {
    const int count = atoi(word);
    if (strcmp(verb, "deep") == 0) deep(count);
    if (strcmp(verb, "nap") == 0) pthread_create(&napper, NULL, nap, (void*)(long)count);
    for (int i = 0; i < count && strcmp(verb, "switch") == 0; ++i) usleep(1);
    for (int i = 0; i < count && strcmp(verb, "spawn") == 0; ++i) spawn();
    for (int i = 0; i < count && strcmp(verb, "map") == 0; ++i) map();
    if (strcmp(verb, "load") == 0) work = dlsym(dlopen(word, RTLD_NOW), "gated_work");
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the test gives a library that has it
    if (strcmp(verb, "call") == 0) work(count);
  }
  return 0;
}
