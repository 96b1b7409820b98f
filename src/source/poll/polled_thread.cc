#include "source/poll/polled_thread.h"

#include <algorithm>
#include <numeric>

namespace sonde {
namespace {

// A thread that runs for less than this is not worth stopping.
constexpr int64_t kFirstTimerDelayNs = 2 * kNsPerMs;

}  // namespace

PolledThread::PolledThread(const Event& start, bool is_new, PollingContext& context)
    : pid_(start.pid),
      tid_(start.tid),
      context_(context),
      sums_file_(tid_),
      first_stat_(is_new ? ThreadStat() : read_thread_stat(pid_, tid_).value_or(ThreadStat())),
      stat_(first_stat_),
      clock_(start, is_new ? SchedulerSums() : sums_file_.read().value_or(SchedulerSums()),
             context.tick_ns, context.sink),
      ledger_(context.interval_ns, clock_.settled_sums().run_ns, stat_.system_ns),
      sleep_count_(is_new ? 0 : read_task_status(tid_).value_or(TaskStatus()).voluntary_switches),
      cpu_ns_(clock_.settled_sums().run_ns) {
  forget_timer();
}

void PolledThread::on_exec(std::string_view name) {
  name_ = name;
  forget_timer();
}

void PolledThread::forget_timer() {
  has_timer_ = false;
  timer_count_ = 0;
  cpu_ns_at_exec_ = cpu_ns_;
  timer_delay_ns_ = kFirstTimerDelayNs;
  next_timer_cpu_ns_ = cpu_ns_ + timer_delay_ns_;
  user_ns_at_sample_ = stat_.user_ns;
  next_look_ns_ = 0;
  ledger_.on_timer_start(cpu_ns_, false);
}

std::optional<PolledThread::Sighting> PolledThread::look(int64_t now_ns) {
  constexpr int64_t kSleepPerPause = 16;
  if (now_ns < next_look_ns_ || has_ended()) return std::nullopt;
  now_ns = monotonic_now_ns();
  const std::optional<SchedulerSums> sums = sums_file_.read();
  if (clock_.is_asleep() && sums == clock_.settled_sums()) {
    next_look_ns_ = now_ns + std::min((now_ns - clock_.asleep_since_ns()) / kSleepPerPause,
                                      kLongestSleeperPauseNs);
    clock_.see_same_sleep(now_ns);
    return std::nullopt;
  }
  next_look_ns_ = 0;
  std::optional<ThreadStat> stat = read_thread_stat(pid_, tid_);
  // It waits for a CPU, or the sums lag.
  if (stat && stat->is_running && sums == clock_.settled_sums()) return std::nullopt;
  std::optional<TaskStatus> status = stat ? read_task_status(tid_) : std::nullopt;
  if (status) return Sighting{now_ns, sums, std::move(*stat), std::move(*status)};
  ended_by_ns_ = now_ns;
  return std::nullopt;
}

// Without the kernel's sums, the times in `stat` and the count of sleeps must do.
SchedulerSums PolledThread::sums_or_guess(const Sighting& seen) const {
  return seen.sums.value_or(
      SchedulerSums{std::max(cpu_ns_, seen.stat.user_ns + seen.stat.system_ns), 0,
                    seen.status.voluntary_switches});
}

void PolledThread::settle(const Sighting& seen) {
  const SchedulerSums sums = sums_or_guess(seen);
  take_name(seen.time_ns, seen.stat.name);
  stat_ = seen.stat;
  if (seen.status.blocks(kTickSignal)) user_ns_at_sample_ = stat_.user_ns;
  innermost_tid_ = seen.status.innermost_pid;
  cpu_ns_ = std::max(cpu_ns_, sums.run_ns);
  if (stat_.is_zombie) {
    ended_by_ns_ = seen.time_ns;
    return;
  }
  send_stackless(seen.time_ns, cpu_ns_, false);
  const bool has_slept = seen.status.voluntary_switches != sleep_count_;
  sleep_count_ = seen.status.voluntary_switches;
  if (stat_.is_running) {
    clock_.see_running(seen.time_ns, sums, has_slept);
    context_.sleepers.on_switch(pid_, tid_, seen.time_ns, false);
  } else if (clock_.see_asleep(seen.time_ns, sums)) {
    context_.sleepers.on_switch(pid_, tid_, clock_.asleep_since_ns(), true);
  }
}

void PolledThread::take_name(int64_t time_ns, std::string_view name) {
  if (name == name_) return;
  name_ = name;
  send(time_ns, NameEvent{name});
}

void PolledThread::send_cpu_time(int64_t time_ns, int64_t cpu_ns, SampleEvent sample) {
  latest_sample_ns_ = std::max(latest_sample_ns_, time_ns);
  context_.cpu_ns += cpu_ns;
  for (; cpu_ns > 0; cpu_ns -= static_cast<int64_t>(sample.period)) {
    sample.period = std::min<int64_t>(cpu_ns, UINT32_MAX);
    send(latest_sample_ns_, sample);
  }
}

void PolledThread::send_stackless(int64_t time_ns, int64_t cpu_ns, bool is_end) {
  const auto [kernel_ns, other_ns] = ledger_.take_remainder(cpu_ns, stat_.system_ns, is_end);
  context_.kernel_ns += kernel_ns;
  context_.unseen_ns += other_ns;
  if (kernel_ns != 0) send_cpu_time(time_ns, kernel_ns, {.stackless = Stackless::kInKernel});
  if (other_ns != 0) send_cpu_time(time_ns, other_ns, {.stackless = Stackless::kUnseen});
}

void PolledThread::on_timer_start(const RecordHeader& header, bool covers_kernel_time) {
  cpu_ns_ = std::max(cpu_ns_, header.cpu_ns);
  ledger_.on_timer_start(header.cpu_ns, covers_kernel_time);
  timer_start_ns_ = header.time_ns;
  has_timer_ = true;
  ++timer_count_;
  user_ns_at_sample_ = stat_.user_ns;
}

void PolledThread::on_sample(const RecordHeader& header, const AgentSample& sample) {
  has_timer_ = true;
  user_ns_at_sample_ = stat_.user_ns;
  next_look_ns_ = 0;
  cpu_ns_ = std::max(cpu_ns_, header.cpu_ns);
  const SampleRecord& fields = sample.fields;
  send_cpu_time(
      header.time_ns,
      ledger_.weigh_sample(header.cpu_ns, fields.covers_kernel_time, fields.is_after_system_call),
      sample.event());
}

void PolledThread::on_usage(const RecordHeader& header, const UsageRecord& usage) {
  usage_ = {header, usage};
  cpu_ns_ = std::max(cpu_ns_, header.cpu_ns);
  next_look_ns_ = 0;
  take_name(header.time_ns, text_before_nul(as_bytes({usage.name.data(), usage.name.size()})));
}

int64_t PolledThread::close() {
  const int64_t settled_ns = clock_.settled_ns();
  SchedulerSums sums = sums_file_.read().value_or(clock_.settled_sums());
  // After an exec by another thread, the file is that thread's.
  if (!has_ended()) sums = clock_.settled_sums();
  sums.run_ns = cpu_ns_;
  const int64_t run_ns = sums.run_ns - clock_.settled_sums().run_ns;
  int64_t end_ns = ended_by_ns_.value_or(monotonic_now_ns());
  bool has_slept = has_ended();
  if (has_ended() && usage_) {
    const auto& [header, usage] = *usage_;
    end_ns = std::clamp(header.time_ns + cpu_ns_ - header.cpu_ns, settled_ns,
                        std::max(end_ns, settled_ns));
    has_slept = usage.sleep_count > sleep_count_;
    if (!has_slept && !clock_.is_asleep()) {
      sums.queued_ns = clock_.settled_sums().queued_ns + end_ns - settled_ns - run_ns;
    }
    stat_.faults = std::max(stat_.faults, usage.faults);
    stat_.major_faults = std::max(stat_.major_faults, usage.major_faults);
  } else if (has_ended()) {
    // It ended at some time since the last look.
    end_ns = std::min(end_ns, std::max(settled_ns + run_ns, std::midpoint(settled_ns, end_ns)));
    has_slept = false;
  }
  end_ns = std::max(end_ns, latest_sample_ns_);
  if (has_ended() || !clock_.is_asleep()) clock_.see_running(end_ns, sums, has_slept);
  send_stackless(end_ns, cpu_ns_, true);
  if (context_.counts_faults) {
    send(end_ns, FaultEvent{std::max<int64_t>(stat_.faults - first_stat_.faults, 0),
                            std::max<int64_t>(stat_.major_faults - first_stat_.major_faults, 0)});
  }
  context_.sleepers.on_exit(tid_);
  return end_ns;
}

// libc takes the signal from the agent when it first needs it, and not every such call has a hook.
bool PolledThread::needs_timer() const {
  constexpr int kMostTimers = 3;
  const int64_t longest_silence_ns = 40 * kNsPerMs + 8 * context_.interval_ns;
  const bool has_fallen_silent =
      timer_count_ < kMostTimers && stat_.user_ns - user_ns_at_sample_ > longest_silence_ns;
  return !has_ended() && !usage_ && cpu_ns_ >= next_timer_cpu_ns_ &&
         (!has_timer_ || has_fallen_silent);
}

int64_t PolledThread::put_off_timer() {
  constexpr int64_t kLongestDelayNs = 16 * kNsPerMs;
  next_timer_cpu_ns_ = cpu_ns_ + timer_delay_ns_;
  timer_delay_ns_ = std::min(timer_delay_ns_ * 5 / 4, kLongestDelayNs);
  return cpu_ns_ - cpu_ns_at_exec_;
}

}  // namespace sonde
