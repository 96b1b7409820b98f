// One line allocates for four callers: 600 kB, 300 kB, and twice 50 kB.
#include <stdlib.h>

#include "burn.h"

static void* volatile block;

__attribute__((noipa)) static void checked(size_t size) {
  if (!(block = malloc(size))) abort();
}

#define CALLER(name, size)                        \
  __attribute__((noipa)) static void name(void) { \
    checked(size);                                \
    KEEP_FRAME();                                 \
  }
CALLER(load, 600000)
CALLER(parse, 300000)
CALLER(greet, 50000)
CALLER(leave, 50000)

int main(void) {
  load();
  parse();
  greet();
  leave();
}
