#include "os/own_resources.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <initializer_list>

namespace sonde {
namespace {

int original_niceness() {
  static const int kNiceness = getpriority(PRIO_PROCESS, 0);
  return kNiceness;
}

const rlimit& original_open_file_limit() {
  static const rlimit kLimit = [] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
  }();
  return kLimit;
}

}  // namespace

uint64_t raise_open_file_limit() {
  const rlimit& limit = original_open_file_limit();
  for (const rlim_t wanted : {rlim_t{1} << 20, limit.rlim_max}) {
    const rlimit raised{wanted, wanted};
    if (wanted >= limit.rlim_max && setrlimit(RLIMIT_NOFILE, &raised) == 0) return wanted;
  }
  return limit.rlim_cur;
}

uint64_t address_space_limit_bytes() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

void restore_limit_and_priority() {
  setrlimit(RLIMIT_NOFILE, &original_open_file_limit());
  setpriority(PRIO_PROCESS, 0, original_niceness());
}

// Since Linux 6.12, a thread with a shorter slice preempts the others. Older kernels ignore it.
void request_prompt_wakeups() {
  struct {
    uint32_t size = 48;
    uint32_t policy = SCHED_OTHER;
    uint64_t flags = 1;  // SCHED_FLAG_RESET_ON_FORK: a program that we start must not inherit it
    int32_t nice = original_niceness();
    uint32_t priority = 0;
    uint64_t slice_ns = 100'000;
    uint64_t deadline_ns = 0;
    uint64_t period_ns = 0;
  } attributes;
  if (sched_getscheduler(0) != SCHED_OTHER) return;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
  attributes.nice = -20;  // refused without privilege
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace sonde
