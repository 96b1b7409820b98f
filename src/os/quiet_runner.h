#pragma once

#include <string>
#include <vector>

#include "base/outcome.h"
#include "os/signal_inbox.h"

namespace sonde {

// Runs programs one at a time, with no input and with their output discarded, and times them. While
// it exists, a signal that would end us goes to the program, and is remembered. Make it before any
// thread.
class QuietRunner {
 public:
  struct Run {
    Outcome outcome;  // without a peak RSS: the kernel's figure would include ours
    int64_t elapsed_ns = 0;
  };

  // Returns when the program has ended. Throws LaunchError if it cannot be started.
  Run run(std::vector<std::string> arguments);
  // The last lines that the latest program wrote to stderr.
  std::vector<std::string> last_errors() const;
  // The first signal that asked us to end, or 0.
  int ending_signal();

 private:
  int32_t spawn(std::vector<std::string>& arguments);
  void pass_on_signals(int32_t pid);

  SignalInbox inbox_;
  UniqueFd child_events_ = open_child_signal_fd();
  UniqueFd errors_;  // a file, since a pipe would make the program wait for us
  int ending_signal_ = 0;
  int request_count_ = 0;
};

}  // namespace sonde
