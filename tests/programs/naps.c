// Does nothing but take 50 naps of 20 ms. It prints JSON: how often it slept, and for how many
// microseconds the threads of its parent waited for a CPU meanwhile.
#define _GNU_SOURCE
#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "queue_time.h"

static long parent_queued_us(void) {
  char pattern[64];
  snprintf(pattern, sizeof pattern, "/proc/%d/task/*/schedstat", getppid());
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return 0;
  long total_us = 0;
  for (size_t i = 0; i < found.gl_pathc; ++i) total_us += queued_us_in(found.gl_pathv[i]);
  globfree(&found);
  return total_us;
}

int main(void) {
  const long queued_before_us = parent_queued_us();
  for (int i = 0; i < 50; ++i) usleep(20000);
  const long queued_us = parent_queued_us() - queued_before_us;  // which may sleep too
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  printf("{\"sleeps\": %ld, \"parent_queued_us\": %ld}\n", usage.ru_nvcsw, queued_us);
}
