// Waits at the gate, then works in main > gated_work. Built with -DLIBRARY it is only gated_work,
// and with -DCLIENT only main. Usage: gated MS [NAME]
#include <stdlib.h>
#include <sys/prctl.h>

#include "burn.h"
#include "gate.h"

void gated_work(double duration_ms);

#ifndef CLIENT
__attribute__((noinline)) void gated_work(double duration_ms) { burn_ms(duration_ms); }
#endif

#ifndef LIBRARY
int main(int argc, char** argv) {
  if (argc > 2) prctl(PR_SET_NAME, argv[2]);
  wait_at_gate();
  gated_work(atof(argv[1]));
  KEEP_FRAME();
  return 0;
}
#endif
