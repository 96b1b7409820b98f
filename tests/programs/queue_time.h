#pragma once

#include <stdio.h>

// For how long a thread has waited for a CPU, by its `schedstat` file in /proc.
static inline long queued_us_in(const char* path) {
  long queued_ns = 0;
  FILE* file = fopen(path, "r");
  if (!file) return 0;
  if (fscanf(file, "%*d %ld", &queued_ns) != 1) queued_ns = 0;
  fclose(file);
  return queued_ns / 1000;
}

static inline long own_queued_us(void) { return queued_us_in("/proc/thread-self/schedstat"); }
