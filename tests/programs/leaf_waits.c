// Waits in functions that have no frame. On aarch64, their return address is then in a register
// that a sleeping thread does not show.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

#define STEP __attribute__((noinline))

static inline void nap(void) {
  static int word;
  const struct timespec length = {0, 100000000};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &length);
}

STEP void called_by_name(void) {
  nap();
  KEEP_FRAME();
}

STEP void behind_tail_call(void) {
  nap();
  KEEP_FRAME();
}

STEP void ends_in_tail_call(void) { behind_tail_call(); }

STEP void called_through_pointer(void) {
  nap();
  KEEP_FRAME();
}

STEP void visit(void (*volatile pointer)(void)) {
  called_by_name();
  ends_in_tail_call();
  pointer();
  KEEP_FRAME();
}

int main(void) {
  visit(called_through_pointer);
  KEEP_FRAME();
}
