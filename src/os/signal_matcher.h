#pragma once

#include <deque>
#include <vector>

#include "base/clock.h"
#include "os/signal_inbox.h"

namespace sonde {

// The signals that we and the two witnesses received since the round before. A signal to our
// process group is in the same round for us and for the witness.
struct SignalRound {
  std::vector<ReceivedSignal> own;
  std::vector<ReceivedSignal> in_group;       // of the witness in our process group
  std::vector<ReceivedSignal> outside_group;  // of the one that only a sweep of processes reaches
  bool program_is_in_group = true;
};

// Decides which of our signals the program has not received itself, by matching them with the
// witnesses'. It makes no system call.
class SignalMatcher {
 public:
  // A sender that goes through a cgroup, or `timeout`, which signals its child and then the group,
  // reaches us first and the others a little later. Each signal is held back this long for that.
  static constexpr int64_t kWindowNs = 100 * kNsPerMs;

  struct Missed {
    ReceivedSignal signal;
    bool was_for_group = false;  // which the program had left
  };

  void add(const SignalRound& round, int64_t now_ns);
  // Those that are now to be passed on, oldest first. Add the round up to `now_ns` first.
  std::vector<Missed> take_missed(int64_t now_ns);
  // When `take_missed` next has work to do. INT64_MAX if never.
  int64_t next_deadline_ns() const;

 private:
  struct Held {
    ReceivedSignal signal;
    int64_t time_ns = 0;
    bool program_was_in_group = true;
    bool seen_in_group = false;
    bool seen_outside_group = false;
  };
  using SeenFlag = bool Held::*;
  struct Report {
    ReceivedSignal signal;
    int64_t time_ns = 0;
    SeenFlag seen = nullptr;
  };

  // False if we have received no signal that the report could be about.
  bool match(const Report& report);

  std::deque<Held> held_;
  std::deque<Report> unmatched_;
};

}  // namespace sonde
