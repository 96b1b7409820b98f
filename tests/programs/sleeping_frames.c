// Sleeps under frames that are hard to unwind without rbp, which a sleeping thread does not show.
// Every sleep is in main > visit > SHAPE > doze. Before each, calls that have since returned, some
// of them to the same function, leave return addresses where its frame will be.
#include <alloca.h>
#include <unistd.h>

#include "burn.h"

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

typedef void Shape(int is_real);

static volatile int dynamic_bytes = 3000;

// Inlined, it leaves no frame below the shape's in which rbp could be saved.
#ifdef DOZE_INLINE
__attribute__((always_inline)) static inline
#else
__attribute__((noinline))
#endif
    void
    doze(int is_real) {
  if (is_real) usleep(40000);
  KEEP_FRAME();
}

#define SHAPE(name, declaration)                     \
  __attribute__((noinline)) void name(int is_real) { \
    declaration;                                     \
    USE(space);                                      \
    doze(is_real);                                   \
    USE(space);                                      \
  }

SHAPE(small_frame, char space[8])
SHAPE(large_frame, char space[3000])
SHAPE(huge_frame, char space[40000])
SHAPE(aligned_frame, _Alignas(256) char space[1000])
SHAPE(with_alloca, char* space = alloca(is_real ? dynamic_bytes : 16))
SHAPE(with_small_alloca, char* space = alloca(dynamic_bytes / 64))
SHAPE(with_array, char space[is_real ? dynamic_bytes : 16])

static Shape* volatile shapes[] = {small_frame, large_frame, huge_frame,       aligned_frame,
                                   with_alloca, with_array,  with_small_alloca};

__attribute__((noinline)) void litter(int depth, int calls_shapes) {
  if (depth > 0) litter(depth - 1, calls_shapes);
  if (calls_shapes && depth % 16 == 8) with_alloca(0);
  if (calls_shapes && depth % 16 == 0) with_array(0);
  KEEP_FRAME();
}

// Calls each shape through a pointer, and then by name. Under a call through a pointer, an intact
// chain of earlier calls to the same shape would look just like a live one, so there is none.
__attribute__((noinline)) void visit(void) {
  for (unsigned i = 0; i < sizeof shapes / sizeof shapes[0]; ++i) litter(400, 0), shapes[i](1);
  litter(400, 1), small_frame(1);
  litter(400, 1), large_frame(1);
  litter(400, 1), huge_frame(1);
  litter(400, 1), aligned_frame(1);
  litter(400, 1), with_alloca(1);
  litter(400, 1), with_small_alloca(1);
  litter(400, 1), with_array(1);
  KEEP_FRAME();
}

int main(void) {
  visit();
  KEEP_FRAME();
}
