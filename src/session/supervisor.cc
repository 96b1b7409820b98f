#include "session/supervisor.h"

#include <poll.h>

#include <algorithm>

#include "base/clock.h"
#include "os/procfs.h"

namespace sonde {
namespace {

// Nothing wakes us when a process that is not our child ends.
constexpr int64_t kLongestSleepNs = 100 * kNsPerMs;

int milliseconds_until(int64_t deadline_ns) {
  const int64_t left_ns = std::clamp<int64_t>(deadline_ns - monotonic_now_ns(), 0, kLongestSleepNs);
  return static_cast<int>((left_ns + kNsPerMs - 1) / kNsPerMs);
}

void take_signals(const Child& child, SignalRelay& signals, StopPolicy& policy) {
  for (const ReceivedSignal& received : signals.take()) {
    // Read now, since a program often ignores a signal once it has begun to clean up after it.
    const TaskStatus status = read_task_status(child.pid()).value_or(TaskStatus());
    policy.on_signal(received, status.ignores(received.number), monotonic_now_ns());
  }
}

// Batch systems send the two user signals to a whole job as a warning, and the job goes on.
bool ends_attached_recording(const ReceivedSignal& received) {
  return received.would_end_us && received.number != SIGUSR1 && received.number != SIGUSR2;
}

}  // namespace

Supervisor::Supervisor(RunningSource& source, SignalRelay& signals,
                       std::optional<int64_t> duration_ns, std::function<void()> after_delivery)
    : source_(source),
      signals_(signals),
      after_delivery_(std::move(after_delivery)),
      duration_ns_(duration_ns) {}

// The time that it takes to set up does not count.
void Supervisor::start_timer() {
  if (const auto duration_ns = std::exchange(duration_ns_, std::nullopt)) {
    ending_.policy.set_time_limit(monotonic_now_ns() + *duration_ns);
  }
}

bool Supervisor::should_stop() const {
  return ending_.attached_signal != 0 || ending_.policy.signal() != 0 ||
         monotonic_now_ns() >= ending_.policy.stop_recording_at_ns();
}

void Supervisor::deliver_for_a_while() {
  source_.wait_and_deliver(signals_.fd(),
                           milliseconds_until(ending_.policy.stop_recording_at_ns()));
  if (after_delivery_) after_delivery_();
}

void Supervisor::follow(Child& child, JobControl& job_control) {
  start_timer();
  const auto deliver_last_events = [&] { source_.wait_and_deliver(signals_.fd(), 0); };
  while (!child.outcome(deliver_last_events) &&
         monotonic_now_ns() < ending_.policy.stop_recording_at_ns()) {
    deliver_for_a_while();
    take_signals(child, signals_, ending_.policy);
    job_control.act(child);
  }
  ending_.clock_ns = monotonic_now_ns();
  take_signals(child, signals_, ending_.policy);
}

void Supervisor::follow(const std::vector<int32_t>& pids, Observer& observer) {
  start_timer();
  const int64_t start_ns = monotonic_now_ns();
  int64_t shown_seconds = -1;
  while (!should_stop() && (pids.empty() || std::ranges::any_of(pids, process_is_running))) {
    const int64_t seconds = (monotonic_now_ns() - start_ns) / kNsPerSecond;
    if (std::exchange(shown_seconds, seconds) != seconds) {
      observer.on_activity(fmt::format("Recorded {} s", seconds));
    }
    deliver_for_a_while();
    for (const ReceivedSignal& received : signals_.take()) {
      if (ends_attached_recording(received)) ending_.attached_signal = received.number;
    }
  }
  ending_.clock_ns = monotonic_now_ns();
}

void wait_for_news(const Child& child, SignalRelay& signals, StopPolicy& policy,
                   int64_t deadline_ns) {
  pollfd watched{signals.fd(), POLLIN};
  poll(&watched, 1, milliseconds_until(deadline_ns));
  take_signals(child, signals, policy);
}

}  // namespace sonde
