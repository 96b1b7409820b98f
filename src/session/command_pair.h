#pragma once

#include <array>

#include "base/temporary_directory.h"
#include "os/quiet_runner.h"
#include "session/observer.h"
#include "session/options.h"

namespace sonde {

// The two commands of `diff --run`. A round runs both once. If a command fails, the round reports
// the end of its stderr and throws.
class CommandPair {
 public:
  // Thrown when a signal has asked us to end, and the command that was running has ended.
  struct Interrupted {
    int signal;
  };

  CommandPair(const DiffOptions& options, Observer& observer);

  // For output, with only the arguments that a profile would keep.
  const std::string& label(size_t side) const { return labels_[side]; }

  // Without the profiler.
  std::array<QuietRunner::Run, 2> time_round();
  // `verb` is "record" or "heap", with its options.
  std::array<Profile, 2> record_round(const std::vector<std::string>& verb);

 private:
  std::array<size_t, 2> next_order();
  void throw_if_interrupted();
  QuietRunner::Run run(std::vector<std::string> words);
  void check_status(size_t side, const Outcome& outcome) const;
  void report_last_errors() const;
  Profile record(size_t side, const std::vector<std::string>& verb);

  const DiffOptions& options_;
  Observer& observer_;
  std::array<std::vector<std::string>, 2> words_;
  std::array<std::string, 2> labels_;
  QuietRunner runner_;  // holds signals back until the directory has been removed
  TemporaryDirectory directory_;
  std::array<size_t, 2> last_order_{1, 0};
};

}  // namespace sonde
