// Works and allocates in first_phase, and then meets a mishap. Usage: mishaps ENDING
//   crash, killed  it ends by SIGSEGV or SIGKILL
//   gates          it waits at a gate, runs second_phase, and waits at another
//   stubborn       the same, but it survives SIGINT, and says so
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"
#include "gate.h"

static void* volatile block;

__attribute__((noinline)) void first_phase(void) {
  for (int i = 0; i < 100; ++i) block = malloc(1000);
  burn_ms(100);
}

__attribute__((noinline)) void second_phase(void) {
  for (int i = 0; i < 100; ++i) block = malloc(2000);
  burn_ms(100);
}

static void say_interrupted(int number) {
  if (write(STDOUT_FILENO, "interrupted\n", 12) < 0) _exit(number);
}

int main(int argc, char** argv) {
  const char* ending = argc > 1 ? argv[1] : "";
  if (strcmp(ending, "stubborn") == 0) signal(SIGINT, say_interrupted);
  first_phase();
  if (strcmp(ending, "crash") == 0) *(volatile int*)(size_t)argc = 0;
  if (strcmp(ending, "killed") == 0) raise(SIGKILL);
  if (argc == 1) return 0;
  wait_at_gate();
  second_phase();
  wait_at_gate();
  return 0;
}
