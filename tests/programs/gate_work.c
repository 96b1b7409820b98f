// One function, whose cost is chosen. -Dparse=NAME renames it.
// Usage: gate_work MS [BLOCKS]
#include <stdlib.h>

#include "burn.h"

static void* volatile kept;

__attribute__((noinline)) void parse(double duration_ms, long blocks) {
  burn_ms(duration_ms);
  while (blocks-- > 0) free(kept = malloc(100));
}

int main(int argc, char** argv) {
  parse(atof(argv[1]), argc > 2 ? atol(argv[2]) : 0);
  KEEP_FRAME();
}
