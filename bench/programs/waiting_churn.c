// Allocates now and then until its input ends, so that a profiler can attach. Then it replaces
// ARGV[1] blocks of a table, and prints the seconds that that took.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kTableSize = 4096 };
static char* table[kTableSize];

static double now_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void replace(unsigned long number) {
  const unsigned long mixed = number * 0x9e3779b97f4a7c15 >> 32;
  char** place = &table[mixed % kTableSize];
  const size_t size = 16 + mixed / kTableSize % 240;
  free(*place);
  *place = malloc(size);
  memset(*place, 1, size);
}

int main(int argc, char** argv) {
  const long count = argc > 1 ? atol(argv[1]) : 0;
  struct pollfd input = {.fd = 0, .events = POLLIN};
  while (poll(&input, 1, 1) == 0) replace(0);
  const double start = now_seconds();
  for (long i = 0; i < count; ++i) replace(i);
  printf("%f\n", now_seconds() - start);
}
