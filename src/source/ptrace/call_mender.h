#pragma once

#include <optional>

#include "os/tracee.h"

namespace sonde {

// Stopping a thread cuts its system call short, and so does a signal that the thread would have
// ignored if it were not traced. The kernel restarts most calls unseen. This does the same for the
// rest, for one thread: those that fail with EINTR, and those that move fewer bytes.
class CallMender {
 public:
  explicit CallMender(int32_t tid) : tid_(tid) {}

  // At a stop that only tracing has caused. The call began no later than `began_by_ns`.
  void mend(StoppedCall call, int64_t began_by_ns);
  // At a stop at the start or the end of a call.
  void on_call_boundary(StoppedCall call);
  // Before a handler runs, and before the thread is let go: the call is as the program made it.
  void give_up(StoppedCall call);

  Resumption resumption() const {
    return stage_ == Stage::kNone ? Resumption::kFreely : Resumption::kUntilSystemCall;
  }
  // A restarted wait has its whole time-out again, so it must be interrupted when that is really
  // up.
  bool is_overdue(int64_t now_ns) const { return stage_ != Stage::kNone && now_ns >= deadline_ns_; }

 private:
  enum class Stage : uint8_t { kNone, kRestarting, kInCall, kInterruptedAgain };

  void finish_transfer(StoppedCall& call, int64_t more_bytes);

  int32_t tid_;
  Stage stage_ = Stage::kNone;
  StoppedCall original_;
  int64_t done_bytes_ = 0;
  int64_t deadline_ns_ = INT64_MAX;
};

}  // namespace sonde
