// main > outer > middle > hot, for a given CPU time. Usage: spin [MS [EXIT_STATUS | abort]]
#include <stdlib.h>
#include <string.h>

#include "burn.h"

__attribute__((noinline)) void hot(double duration_ms) { burn_ms(duration_ms); }

__attribute__((noinline)) void middle(double duration_ms) {
  hot(duration_ms);
  KEEP_FRAME();
}

__attribute__((noinline)) void outer(double duration_ms) {
  middle(duration_ms);
  KEEP_FRAME();
}

int main(int argc, char** argv) {
  outer(argc > 1 ? atof(argv[1]) : 200);
  if (argc > 2 && strcmp(argv[2], "abort") == 0) abort();
  return argc > 2 ? atoi(argv[2]) : 0;
}
