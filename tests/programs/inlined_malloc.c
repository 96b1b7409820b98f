// Makes one allocation, of 777 bytes, in a function that is inlined.
#include <stdlib.h>

void* volatile kept;

static inline __attribute__((always_inline)) void inlined_allocation(void) { kept = malloc(777); }

int main(void) {
  inlined_allocation();
  return 0;
}
