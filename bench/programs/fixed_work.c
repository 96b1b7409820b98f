// A fixed amount of arithmetic, whose time depends on the machine as a real program's does.
// Usage: fixed_work STEPS [EXTRA_STEPS]    The extra ones are made in half of the runs, at random.
#include <stdlib.h>
#include <sys/random.h>

static volatile unsigned long sink = 1;

int main(int argc, char** argv) {
  unsigned char coin = 0;
  if (argc < 2 || getrandom(&coin, 1, 0) != 1) return 2;
  long steps = atol(argv[1]) + (argc > 2 && coin % 2 ? atol(argv[2]) : 0);
  unsigned long hash = sink;
  while (steps-- > 0) hash = hash * 31 + (hash >> 7);
  sink = hash;
}
