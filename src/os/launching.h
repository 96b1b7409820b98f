#pragma once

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

// From the status that waitpid gives. It has no times.
Outcome outcome_of(int wait_status);

}  // namespace sonde
