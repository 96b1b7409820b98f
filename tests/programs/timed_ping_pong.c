// Two processes pass a byte to and fro for some seconds. Prints the context switches of the first,
// by the kernel's count. Usage: timed_ping_pong SECONDS
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int there[2];
  int back[2];
  char byte = 0;
  if (argc != 2 || pipe(there) != 0 || pipe(back) != 0) return 2;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    return 0;
  }
  for (const time_t end = time(NULL) + atoi(argv[1]); time(NULL) < end;) {
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
}
