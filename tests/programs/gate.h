#pragma once

#include <unistd.h>

// Writes an empty line, then waits for a byte or the end of input, so that a test can act between.
static inline void wait_at_gate(void) {
  char byte = '\n';
  if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0) _exit(99);
}
