#include "os/job_control.h"

#include "base/clock.h"
#include "os/procfs.h"

namespace sonde {

OwnStop decide_own_stop(Suspension program, int64_t pending_ns) {
  constexpr int64_t kLongestDeliveryNs = 200 * kNsPerMs;
  constexpr int64_t kLongestHandlerNs = 10 * kNsPerSecond;
  switch (program) {
    case Suspension::kStopped: return OwnStop::kStop;
    case Suspension::kIgnoring: return OwnStop::kDiscard;
    case Suspension::kHandling:
      return pending_ns < kLongestHandlerNs ? OwnStop::kWait : OwnStop::kDiscard;
    case Suspension::kUnaware: break;
  }
  // It was sent to us alone.
  return pending_ns < kLongestDeliveryNs ? OwnStop::kWait : OwnStop::kStop;
}

void JobControl::act(const Child& program) {
  if (!stop_signals_.is_any_pending()) return asked_at_ns_.reset();
  const int64_t now_ns = monotonic_now_ns();
  if (!asked_at_ns_) asked_at_ns_ = now_ns;
  const TaskStatus status = read_task_status(program.pid()).value_or(TaskStatus());
  const Suspension suspension = program.is_stopped()      ? Suspension::kStopped
                                : status.ignores(SIGTSTP) ? Suspension::kIgnoring
                                : status.handles(SIGTSTP) ? Suspension::kHandling
                                                          : Suspension::kUnaware;
  const OwnStop decision = decide_own_stop(suspension, now_ns - *asked_at_ns_);
  if (decision == OwnStop::kWait) return;
  asked_at_ns_.reset();
  decision == OwnStop::kStop ? stop_signals_.deliver_pending() : stop_signals_.discard_pending();
}

}  // namespace sonde
