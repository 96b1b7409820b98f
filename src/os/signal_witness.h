#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "os/signal_inbox.h"

namespace sonde {

// A child process that only reports the signals that it receives. siginfo does not say whether a
// signal was sent to one process or to many, but one that a witness received too was sent to many.
//
// It holds no file of ours, and has a name and an executable of its own, so that `pkill sonde` and
// `pidof sonde` pass over it. It dies with the thread that made it. If it cannot be started, or is
// killed, it reports nothing.
class SignalWitness {
 public:
  enum class Place : uint8_t { kInOurGroup, kInOwnGroup };

  // Its command line ends with `shown_arguments`, which must not be longer than ours.
  SignalWitness(Place place, const std::vector<std::string>& shown_arguments);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  // Readable when there is a report. -1 if there will be none.
  int fd() const { return is_alive_ ? channel_.get() : -1; }

  // All that it has received since the last call, up to this moment. If one of those signals was
  // sent to our process group, our own copy is pending by the time that this returns.
  std::vector<ReceivedSignal> take_reports();

 private:
  int32_t pid_ = 0;
  UniqueFd channel_;  // os/witness_loop.h has the protocol
  bool is_alive_ = false;
  int unanswered_count_ = 0;
};

}  // namespace sonde
