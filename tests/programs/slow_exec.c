// Sleeps while each of its children goes through a slow exec, and then computes.
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

int main(int argc, char** argv) {
  enum { kBytes = 400 << 20, kChildCount = 6 };
  if (argc > 1) {
    burn_ms(100);
    return 0;
  }
  // An exec lets go of these pages at a time when /proc shows no arguments.
  char* memory = mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kBytes, MADV_NOHUGEPAGE);
  memset(memory, 1, kBytes);
  for (int i = 0; i < kChildCount; ++i) {
    if (fork() == 0) _exit(execl(argv[0], argv[0], "7", NULL));
    wait(NULL);
  }
}
