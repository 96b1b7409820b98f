#include "os/launching.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

namespace sonde {

std::vector<char*> as_c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

LaunchError launch_error(const std::string& program, int error) {
  std::string cause = errno_text(error);
  if (error == ENOENT && program.find('/') == std::string::npos) {
    const bool is_here = access(program.c_str(), X_OK) == 0;
    cause = is_here ? fmt::format("not on PATH; did you mean ./{}?", program) : "command not found";
  } else if (error == ENOENT && access(program.c_str(), F_OK) == 0) {
    cause = "its interpreter or dynamic loader is missing";
  }
  return {fmt::format("cannot run {}: {}", program, cause),
          error == ENOENT ? kNotFoundStatus : kNotRunnableStatus};
}

bool is_environment_setting(std::string_view argument) {
  const std::string_view name = argument.substr(0, argument.find('='));
  const auto is_name_character = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  return !name.empty() && name.size() < argument.size() &&
         std::ranges::all_of(name, is_name_character);
}

std::optional<std::string> value_for_program(const std::string& name,
                                             const std::vector<std::string>& settings) {
  const auto last = std::find_if(settings.rbegin(), settings.rend(), [&](const auto& setting) {
    return setting.starts_with(name + '=');
  });
  if (last != settings.rend()) return last->substr(name.size() + 1);
  const char* value = getenv(name.c_str());
  return value ? std::optional<std::string>(value) : std::nullopt;
}

void preload_first(const std::string& library_path, std::vector<std::string>& settings) {
  const std::string others = value_for_program("LD_PRELOAD", settings).value_or("");
  settings.push_back(
      fmt::format("LD_PRELOAD={}{}{}", library_path, others.empty() ? "" : ":", others));
}

Outcome outcome_of(int wait_status) {
  return {.exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0,
          .signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0};
}

}  // namespace sonde
