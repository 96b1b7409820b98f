// Preloaded into sonde, it makes this machine look like one with hardware counters. Each is the CPU
// clock, at the short period to which the kernel would shrink it if little time were counted.
//   FAKE_HYBRID    there are two kinds of core, and the last CPU has no raw events
//   FAKE_TURNS     hardware events report that they had a counter for a quarter of the time
//   FAKE_CPU_LIST  a file to read in place of the list of online CPUs
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { kMostFiles = 4096, kPeriodNs = 250000 };
static char is_hardware[kMostFiles];
static long cpu_count;

__attribute__((constructor)) static void start(void) {
  cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
  unsetenv("LD_PRELOAD");
}

static long open_event(struct perf_event_attr event, long tid, int cpu, long group, long flags) {
  if (getenv("FAKE_HYBRID") && event.type == PERF_TYPE_RAW && cpu == cpu_count - 1) {
    errno = ENOENT;
    return -1;
  }
  const int is_faked = event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_RAW;
  if (is_faked) {
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_CPU_CLOCK;
    event.freq = 0;
    event.sample_period = kPeriodNs;
  }
  // A CPU that does not exist has nothing to report.
  if (cpu >= cpu_count) {
    event.enable_on_exec = 0;
    cpu = 0;
  }
  const long fd = REAL(syscall)(SYS_perf_event_open, &event, tid, cpu, group, flags);
  if (fd >= 0 && fd < kMostFiles) is_hardware[fd] = (char)is_faked;
  return fd;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those of libc are reserved
long syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  void* first = va_arg(list, void*);
  long rest[5];
  for (int i = 0; i < 5; ++i) rest[i] = va_arg(list, long);
  va_end(list);
  if (number != SYS_perf_event_open) {
    return REAL(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
  }
  return open_event(*(struct perf_event_attr*)first, rest[0], (int)rest[1], rest[2], rest[3]);
}

ssize_t read(int fd, void* buffer, size_t size) {
  const ssize_t count = REAL(read)(fd, buffer, size);
  if (count >= 24 && fd < kMostFiles && is_hardware[fd] && getenv("FAKE_TURNS")) {
    ((uint64_t*)buffer)[2] /= 4;  // it follows the count and the time enabled
  }
  return count;
}

int close(int fd) {
  if (fd >= 0 && fd < kMostFiles) is_hardware[fd] = 0;
  return REAL(close)(fd);
}

int access(const char* path, int mode) {
  if (strstr(path, "/cpu_atom")) return getenv("FAKE_HYBRID") ? 0 : -1;
  return REAL(access)(path, mode);
}

static const char* redirected(const char* path) {
  const char* list = getenv("FAKE_CPU_LIST");
  return list && strcmp(path, "/sys/devices/system/cpu/online") == 0 ? list : path;
}

int open(const char* path, int flags, ...) {
  va_list list;
  va_start(list, flags);
  const int mode = va_arg(list, int);
  va_end(list);
  return REAL(open)(redirected(path), flags, mode);
}

int openat(int directory, const char* path, int flags, ...) {
  va_list list;
  va_start(list, flags);
  const int mode = va_arg(list, int);
  va_end(list);
  return REAL(openat)(directory, redirected(path), flags, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
