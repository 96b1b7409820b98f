// Preloaded into sonde, it holds up whichever thread asks for its priority.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

__attribute__((constructor)) static void start(void) { unsetenv("LD_PRELOAD"); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of libc are reserved
int getpriority(__priority_which_t which, id_t who) {
  (void)which;
  (void)who;
  usleep(200000);
  return 0;
}
