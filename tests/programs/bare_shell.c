// Runs a shell command with an empty environment, and exits with its status.
// Usage: bare_shell system|popen COMMAND. With no arguments it leaks 3 MB.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static void* volatile block;

__attribute__((noinline)) static void child_leaks(void) { block = malloc(3000000); }

int main(int argc, char** argv) {
  if (argc < 3) {
    child_leaks();
    return 0;
  }
  clearenv();
  // NOLINTBEGIN(bugprone-command-processor): these calls are what is tested
  if (strcmp(argv[1], "system") == 0) return WEXITSTATUS(system(argv[2]));
  FILE* output = popen(argv[2], "r");
  // NOLINTEND(bugprone-command-processor)
  for (int byte; (byte = getc(output)) != EOF;) putchar(byte);
  return WEXITSTATUS(pclose(output));
}
