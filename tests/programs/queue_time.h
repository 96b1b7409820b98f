#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

// For how long a thread has waited for a CPU, by its `schedstat` file in /proc.
static inline long queued_us_in(const char* path) {
  char text[128] = "";
  long queued_ns = 0;
  const int fd = open(path, O_RDONLY);
  if (fd < 0) return 0;
  if (read(fd, text, sizeof text - 1) <= 0 || sscanf(text, "%*d %ld", &queued_ns) != 1)
    queued_ns = 0;
  close(fd);
  return queued_ns / 1000;
}

static inline long own_queued_us(void) { return queued_us_in("/proc/thread-self/schedstat"); }
