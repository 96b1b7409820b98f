// Does nothing but take 50 naps of 20 ms. It prints JSON: how often it slept, and for how many
// microseconds the threads of its parent waited for a CPU meanwhile.
#define _GNU_SOURCE
#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static long parent_queued_us(void) {
  char pattern[64];
  snprintf(pattern, sizeof pattern, "/proc/%d/task/*/schedstat", getppid());
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return 0;
  long total_ns = 0;
  for (size_t i = 0; i < found.gl_pathc; ++i) {
    FILE* file = fopen(found.gl_pathv[i], "r");
    long queued_ns = 0;
    if (file && fscanf(file, "%*d %ld", &queued_ns) == 1) total_ns += queued_ns;
    if (file) fclose(file);
  }
  globfree(&found);
  return total_ns / 1000;
}

int main(void) {
  const long queued_before_us = parent_queued_us();
  for (int i = 0; i < 50; ++i) usleep(20000);
  const long queued_us = parent_queued_us() - queued_before_us;  // which may sleep too
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  printf("{\"sleeps\": %ld, \"parent_queued_us\": %ld}\n", usage.ru_nvcsw, queued_us);
}
