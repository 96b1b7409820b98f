#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

// The thread's user time as the kernel's ticks count it. They drive polling, and on a busy machine
// they can find a thread running far less often than its CPU time would suggest.
static inline long ticked_user_us(void) {
  const clockid_t own_user_clock = -3;  // tid 0, inverted, and then bits for a thread's user time
  struct timespec now;
  clock_gettime(own_user_clock, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Where the kernel does not list timers, it says yes.
static inline int has_timer(void) {
  char wanted[32];
  char timers[4096];
  snprintf(wanted, sizeof wanted, "/tid.%ld\n", syscall(SYS_gettid));
  const int fd = open("/proc/self/timers", O_RDONLY);
  if (fd < 0) return 1;
  const long size = read(fd, timers, sizeof timers - 1);
  close(fd);
  timers[size > 0 ? size : 0] = '\0';
  return strstr(timers, wanted) != NULL;
}

// Computes until the polling sampler has given this thread its timer, or for 5 s. It must catch a
// thread of a static program at a tick for that, which on a busy machine can take many tries.
__attribute__((noinline, unused)) static void await_timer(void) {
  for (int turn = 0; turn < 250 && !has_timer(); ++turn) burn_ms(20);
}
