#include "source/poll/cpu_ledger.h"

#include <algorithm>
#include <utility>

namespace sonde {

void CpuLedger::skip_until(int64_t cpu_ns) {
  if (cpu_ns > charged_ns_) skipped_ns_ += cpu_ns - std::exchange(charged_ns_, cpu_ns);
}

void CpuLedger::on_timer_start(int64_t cpu_ns, bool covers_kernel_time) {
  skip_until(cpu_ns);
  covers_kernel_time_ = covers_kernel_time;
}

int64_t CpuLedger::weigh_sample(int64_t cpu_ns, bool covers_kernel_time,
                                bool is_after_system_call) {
  const bool has_covered = std::exchange(covers_kernel_time_, covers_kernel_time);
  if (covers_kernel_time && !(has_covered && is_after_system_call)) {
    skip_until(cpu_ns - (has_covered ? longest_gap_ns() : interval_ns_));
  }
  // A sample gets one interval for each tick that it covers. CPU time after the last of those, such
  // as the end of a system call, is left for the next sample. With a timer of user time it gets
  // only one, since any more may have been spent in the kernel.
  const int64_t pending_ns = std::max<int64_t>(cpu_ns - charged_ns_, 0);
  const int64_t tick_count =
      covers_kernel_time ? (pending_ns + interval_ns_ / 16) / interval_ns_ : 1;
  const int64_t weight_ns = std::min(pending_ns, std::max<int64_t>(tick_count, 1) * interval_ns_);
  charged_ns_ += weight_ns;
  return weight_ns;
}

CpuLedger::Remainder CpuLedger::take_remainder(int64_t cpu_ns, int64_t system_ns, bool is_end) {
  Remainder remainder;
  if (covers_kernel_time_) {
    system_ns_ = std::max(system_ns_, system_ns);
  } else {
    const int64_t spare_ns = cpu_ns - charged_ns_ - (is_end ? 0 : interval_ns_);
    const int64_t kernel_ns = std::min(system_ns - system_ns_, spare_ns);
    if (kernel_ns >= (is_end ? 1 : interval_ns_)) remainder.kernel_ns = kernel_ns;
    system_ns_ += remainder.kernel_ns;
    charged_ns_ += remainder.kernel_ns;
    if (cpu_ns - charged_ns_ > longest_gap_ns()) skip_until(cpu_ns - longest_gap_ns() / 2);
  }
  if (is_end) skip_until(cpu_ns);
  if (is_end || skipped_ns_ >= interval_ns_) remainder.other_ns = std::exchange(skipped_ns_, 0);
  return remainder;
}

}  // namespace sonde
