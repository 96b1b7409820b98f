#pragma once

#include <time.h>

static inline long wall_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Adds the time that `statement` takes to `total_us`.
#define TIME_US(total_us, statement)    \
  do {                                  \
    const long start_us = wall_us();    \
    statement;                          \
    (total_us) += wall_us() - start_us; \
  } while (0)
