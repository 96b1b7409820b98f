#include "source/perf/perf_syscall.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "base/error.h"
#include "os/machine.h"

namespace sonde {

perf_event_attr base_attributes(EventCode code) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = code.type;
  attributes.config = code.config;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

UniqueFd open_perf_event(const perf_event_attr& attributes, int32_t tid, int cpu) {
  perf_event_attr copy = attributes;  // the kernel may write to it
  return UniqueFd(
      static_cast<int>(syscall(SYS_perf_event_open, &copy, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

void fail_to_open_perf_events(int error) {
  const std::optional<int64_t> paranoid = kernel_setting("perf_event_paranoid");
  const bool was_denied = error == EACCES || error == EPERM;
  if (was_denied && paranoid > 2) {
    fail(
        "cannot record: kernel.perf_event_paranoid is {}; run "
        "`sudo sysctl kernel.perf_event_paranoid=2`, or run sonde as root",
        *paranoid);
  }
  if (was_denied || error == ENOSYS) {
    fail("cannot record: perf_event_open is blocked ({}); in a container, add --cap-add PERFMON",
         errno_text(error));
  }
  fail("cannot record: perf_event_open: {}", errno_text(error));
}

}  // namespace sonde
