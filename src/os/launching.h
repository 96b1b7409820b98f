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

// As a shell has them.
inline constexpr int kNotRunnableStatus = 126;
inline constexpr int kNotFoundStatus = 127;

class LaunchError : public Error {
 public:
  LaunchError(const std::string& message, int status) : Error(message), shell_status(status) {}
  int shell_status;  // one of those two
};

// For an exec that failed with this errno.
LaunchError launch_error(const std::string& program, int error);
// Ends with a null.
std::vector<char*> as_c_strings(std::vector<std::string>& strings);

// Whether it has the form "NAME=value".
bool is_environment_setting(std::string_view argument);
// What a variable will be for a program that gets these "NAME=value" settings on top of ours.
std::optional<std::string> value_for_program(const std::string& name,
                                             const std::vector<std::string>& settings);
// Adds the setting that preloads the library, in front of any others.
void preload_first(const std::string& library_path, std::vector<std::string>& settings);

struct SpawnOptions {
  // What becomes its stdin, stdout and stderr: a descriptor of ours, or kDevNull.
  static constexpr int kDevNull = -1;
  std::array<int, 3> streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  const sigset_t* signal_mask = nullptr;  // ours if null
  bool has_own_session = false;
};
// Starts a program without a copy of our memory. Returns 0 and sets `pid`, or returns an errno.
int spawn_program(std::vector<std::string>& arguments, const SpawnOptions& options, int32_t& pid);

// From what wait4 gives. It has no peak RSS.
Outcome outcome_of(int wait_status, const rusage& usage);

// Runs a program that is not being recorded, to its end. With `output`, its stdout and stderr go
// there. Throws LaunchError if it cannot be started.
Outcome run_helper_program(std::vector<std::string> arguments, std::string* output = nullptr);

// Starts $BROWSER, or the desktop's browser, without waiting for it. False if there is none.
bool open_in_browser(const std::string& url);

}  // namespace sonde
