#pragma once

#include <functional>
#include <optional>

#include "event/running_source.h"
#include "os/job_control.h"
#include "os/signal_relay.h"
#include "session/observer.h"
#include "session/stop_policy.h"

namespace sonde {

// When a recording ended, and what asked for that.
struct Ending {
  int64_t clock_ns = 0;
  int attached_signal = 0;  // the one that ended a recording without a program of ours, or 0
  StopPolicy policy;
};

// Keeps a recording flowing, and decides when it is over.
class Supervisor {
 public:
  Supervisor(RunningSource& source, SignalRelay& signals, std::optional<int64_t> duration_ns,
             std::function<void()> after_delivery = {});

  // Returns when the program has ended, or when it is time to stop without it.
  void follow(Child& child, JobControl& job_control);
  // Returns when they have all ended, or when it is time to stop. With no pids, only then.
  void follow(const std::vector<int32_t>& pids, Observer& observer);

  // Whether a signal or the time limit has asked for the end.
  bool should_stop() const;
  const Ending& ending() const { return ending_; }

 private:
  void start_timer();
  void deliver_for_a_while();

  RunningSource& source_;
  SignalRelay& signals_;
  std::function<void()> after_delivery_;
  std::optional<int64_t> duration_ns_;  // until the timer starts
  Ending ending_;
};

// Waits until a signal comes, the program changes its state or the deadline is reached, and for a
// tenth of a second at most. `policy` is told of the signals.
void wait_for_news(const Child& child, SignalRelay& signals, StopPolicy& policy,
                   int64_t deadline_ns);

}  // namespace sonde
