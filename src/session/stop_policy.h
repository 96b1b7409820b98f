#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "os/signal_inbox.h"

namespace sonde {

// When the recording of a launched program stops, and when sonde itself ends that program, given
// the signals so far. It makes no system call.
class StopPolicy {
 public:
  // How long a program gets to act on a signal before we save without it.
  static constexpr int64_t kGraceNs = 2 * kNsPerSecond;
  // An interactive program may take Ctrl-C as input. Twice in this time means "stop".
  static constexpr int64_t kDoubleKeystrokeNs = 3 * kNsPerSecond;
  // Many programs exit at the second Ctrl-C.
  static constexpr int64_t kGraceAfterKeystrokesNs = 300 * kNsPerMs;

  void set_time_limit(int64_t clock_ns) { time_limit_ns_ = clock_ns; }
  void on_signal(const ReceivedSignal& received, bool program_ignores_it, int64_t now_ns);

  // Both are INT64_MAX for never. Only the time limit and a second Ctrl-C end the program: any
  // other signal is the program's own to act on.
  int64_t stop_recording_at_ns() const { return std::min(save_at_ns_, end_program_at_ns()); }
  int64_t end_program_at_ns() const { return std::min(time_limit_ns_, insisted_at_ns_); }
  bool is_ended_by_time_limit() const { return time_limit_ns_ < insisted_at_ns_; }

  // The latest signal that asked for an end, or 0.
  int signal() const { return signal_; }
  bool program_has_had_sigterm() const { return has_had_sigterm_; }
  // Whether we were asked to end, but only by signals that the program ignores.
  bool program_ignores_requests() const { return was_ignored_ && !was_heeded_; }
  bool reached_own_cpu_limit() const { return reached_own_cpu_limit_; }

 private:
  int64_t time_limit_ns_ = INT64_MAX;
  int64_t save_at_ns_ = INT64_MAX;
  int64_t insisted_at_ns_ = INT64_MAX;
  std::optional<int64_t> last_keystroke_ns_;
  int signal_ = 0;
  bool has_had_sigterm_ = false;
  bool was_ignored_ = false;
  bool was_heeded_ = false;
  bool reached_own_cpu_limit_ = false;
};

}  // namespace sonde
