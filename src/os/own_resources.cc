#include "os/own_resources.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <initializer_list>

namespace sonde {
namespace {

// Read before main. If one thread were reading either for the first time while another forks, the
// child would wait for it for ever.
const int kOriginalNiceness = getpriority(PRIO_PROCESS, 0);
const rlimit kOriginalOpenFileLimit = []() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}();

}  // namespace

uint64_t raise_open_file_limit() {
  const rlimit& limit = kOriginalOpenFileLimit;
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
  setrlimit(RLIMIT_NOFILE, &kOriginalOpenFileLimit);
  setpriority(PRIO_PROCESS, 0, kOriginalNiceness);
}

// Since Linux 6.12, a thread with a shorter slice preempts the others. Older kernels ignore it.
void request_prompt_wakeups() {
  struct {
    uint32_t size = 48;
    uint32_t policy = SCHED_OTHER;
    uint64_t flags = 1;  // SCHED_FLAG_RESET_ON_FORK: a program that we start must not inherit it
    int32_t nice = kOriginalNiceness;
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
