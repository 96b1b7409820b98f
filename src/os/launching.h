#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/outcome.h"

// What every way of starting a program needs.

namespace sonde {

// A shell's statuses.
inline constexpr int kNotRunnableStatus = 126;
inline constexpr int kNotFoundStatus = 127;

class LaunchError : public Error {
 public:
  LaunchError(const std::string& message, int status) : Error(message), shell_status(status) {}
  int shell_status;  // one of the above
};

// For an exec that failed with `error`.
LaunchError launch_error(const std::string& program, int error);
// Null-terminated.
std::vector<char*> as_c_strings(std::vector<std::string>& strings);

// True for the form "NAME=value".
bool is_environment_setting(std::string_view argument);
// The value of a variable once the "NAME=value" `settings` are added to sonde's environment.
std::optional<std::string> value_for_program(const std::string& name,
                                             const std::vector<std::string>& settings);
// Adds the setting that preloads the library, in front of any others.
void preload_first(const std::string& library_path, std::vector<std::string>& settings);

struct SpawnOptions {
  // The program's stdin, stdout and stderr: a descriptor of sonde's, or kDevNull.
  static constexpr int kDevNull = -1;
  std::array<int, 3> streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  const sigset_t* signal_mask = nullptr;  // ours if null
  bool has_own_session = false;
};
// Starts a program without a copy of our memory. Returns 0 and sets `pid`, or returns an errno.
int spawn_program(std::vector<std::string>& arguments, const SpawnOptions& options, int32_t& pid);

// From wait4's results, without a peak RSS.
Outcome outcome_of(int wait_status, const rusage& usage);

// Runs an unrecorded program to its end. `output`, if given, receives stdout and stderr. Throws
// LaunchError if the program cannot be started.
Outcome run_helper_program(std::vector<std::string> arguments, std::string* output = nullptr);

}  // namespace sonde
