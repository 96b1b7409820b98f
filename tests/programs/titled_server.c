// Forks workers that write titles over their command lines, and waits for them.
// Usage: titled_server TITLE... The arguments make the room for the titles.
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "burn.h"
#include "gate.h"

static void set_title(int argc, char** argv, const char* role) {
  char title[128];
  const size_t room = strchr(argv[argc - 1], '\0') - argv[0];
  snprintf(title, sizeof title, "titled_server: %s", role);
  strncpy(argv[0], title, room);
}

int main(int argc, char** argv) {
  int gate[2];
  int ready[2];
  char byte;
  if (pipe(gate) != 0 || pipe(ready) != 0) return 1;
  for (int i = 1; i < argc; ++i) {
    if (fork() != 0) continue;
    set_title(argc, argv, argv[i]);
    close(gate[1]);
    close(ready[1]);
    if (read(gate[0], &byte, 1) == 0) burn_ms(150);
    return 0;
  }
  close(ready[1]);
  if (read(ready[0], &byte, 1) != 0) return 1;
  wait_at_gate();
  close(gate[1]);
  while (wait(NULL) > 0) {
  }
}
