#pragma once

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

// io_uring without liburing or the kernel's headers, which musl lacks. Both give a negated errno.

// With -DRAW_IO_URING it bypasses libc, as liburing does.
static inline long open_io_uring(void) {
  uint64_t parameters[15] = {0};
#if defined(RAW_IO_URING) && defined(__aarch64__)
  register long number __asm__("x8") = 425;
  register long result __asm__("x0") = 4;
  register uint64_t* second __asm__("x1") = parameters;
  __asm__ volatile("svc #0" : "+r"(result) : "r"(number), "r"(second) : "memory");
  return result;
#elif defined(RAW_IO_URING)
  long result = 425;
  __asm__ volatile("syscall" : "+a"(result) : "D"(4L), "S"(parameters) : "rcx", "r11", "memory");
  return result;
#else
  const long result = syscall(425, 4, parameters);
  return result < 0 ? -errno : result;
#endif
}

// For a completion that never comes, so the right result is -ETIME.
static inline long wait_in_io_uring(long ring, long duration_ns) {
  enum { kGetEvents = 1, kHasArguments = 8 };
  const int64_t duration[2] = {0, duration_ns};
  const uint64_t arguments[3] = {0, 0, (uintptr_t)duration};
  const long result =
      syscall(426, ring, 0, 1, kGetEvents | kHasArguments, arguments, sizeof arguments);
  return result < 0 ? -errno : result;
}
