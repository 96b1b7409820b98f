#pragma once

#include <optional>

#include "base/blocked_signals.h"
#include "os/child.h"

namespace sonde {

// What the program is doing about Ctrl-Z.
enum class Suspension : uint8_t { kStopped, kIgnoring, kHandling, kUnaware };
enum class OwnStop : uint8_t { kWait, kStop, kDiscard };

// For a stop signal that has been pending for us for `pending_ns`.
OwnStop decide_own_stop(Suspension program, int64_t pending_ns);

// Ctrl-Z goes to us and to the program alike, but the shell watches only us. So while this exists
// we stop when the program has, which may first put the terminal in order, or go on regardless.
// Make it before any thread that does not block those signals itself.
class JobControl {
 public:
  // Stops us if it is time. Returns when we are continued.
  void act(const Child& program);

 private:
  BlockedSignals stop_signals_{kJobStopSignals};
  std::optional<int64_t> asked_at_ns_;
};

}  // namespace sonde
