#include "source/perf/perf_access.h"

#include <unistd.h>

#include "base/error.h"
#include "os/machine.h"
#include "os/own_resources.h"
#include "os/procfs.h"
#include "source/perf/perf_syscall.h"

namespace sonde {
namespace {

// The kernel's own check fails with EACCES, and a container's filter with EPERM or ENOSYS.
Denial explain_denial(int error, int64_t needed_level) {
  const std::optional<int64_t> level = kernel_setting("perf_event_paranoid");
  const bool is_filtered = read_task_status(getpid()).value_or(TaskStatus()).has_seccomp_filter;
  if (!level && !is_filtered) return {"this kernel has no perf events"};
  if (level > needed_level && (error == EACCES || !is_filtered)) {
    return {fmt::format("kernel.perf_event_paranoid is {}", *level),
            fmt::format("run `sudo sysctl kernel.perf_event_paranoid={}`", needed_level)};
  }
  if (is_filtered) {
    return {"a seccomp filter denies perf_event_open",
            "start the container with --cap-add PERFMON, or allow that call in its profile"};
  }
  return {fmt::format("perf_event_open fails: {}", errno_text(error)),
          error == EACCES || error == EPERM ? "allow it in the SELinux or AppArmor policy" : ""};
}

}  // namespace

std::optional<Denial> try_perf_ability(PerfAbility ability) {
  using enum PerfAbility;
  // As a recording would ask, since a kernel may allow an event and refuse a part of its samples.
  perf_event_attr attributes = stack_attributes(ability == kHardwareCounters ? kCycles : kCpuClock,
                                                ability == kKernelFrames);
  attributes.sample_period = 1'000'000;
  const bool is_whole_system = ability == kWholeSystem;
  if (open_perf_event(attributes, is_whole_system ? -1 : 0,
                      is_whole_system ? online_cpus()[0] : -1)) {
    return std::nullopt;
  }
  if (ability == kHardwareCounters && (errno == ENOENT || errno == EOPNOTSUPP)) {
    return Denial{"the processor shows none", "give the virtual machine a PMU"};
  }
  return explain_denial(errno, is_whole_system ? 0 : ability == kKernelFrames ? 1 : 2);
}

void fail_to_open_perf_events(int error) {
  if (error == EMFILE) {
    fail("cannot record: each CPU needs two open files, and the limit is {}; raise `ulimit -n`",
         raise_open_file_limit());
  }
  if (const std::optional<Denial> denial = try_perf_ability(PerfAbility::kOwnPrograms)) {
    fail("cannot record with perf events: {}", denial->as_clause());
  }
  fail("cannot record: perf_event_open: {}", errno_text(error));
}

}  // namespace sonde
