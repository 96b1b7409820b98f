// Runs a command. Then prints its CPU seconds, with ours, when it ended on CLOCK_MONOTONIC, and how
// long it took.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(int who) {
  struct rusage usage;
  getrusage(who, &usage);
  return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static double now_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const double start_seconds = now_seconds();
  if (fork() == 0) {
    execvp(argv[1], argv + 1);
    _exit(127);
  }
  int status = 0;
  wait(&status);
  const double end_seconds = now_seconds();
  printf("%f %f %f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN), end_seconds,
         end_seconds - start_seconds);
  return status != 0;
}
