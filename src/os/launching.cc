#include "os/launching.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"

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

int spawn_program(std::vector<std::string>& arguments, const SpawnOptions& options, int32_t& pid) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (options.streams[stream] == SpawnOptions::kDevNull) {
      posix_spawn_file_actions_addopen(&actions, stream, "/dev/null",
                                       stream == STDIN_FILENO ? O_RDONLY : O_WRONLY, 0);
    } else if (options.streams[stream] != stream) {
      posix_spawn_file_actions_adddup2(&actions, options.streams[stream], stream);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (options.signal_mask) posix_spawnattr_setsigmask(&attributes, options.signal_mask);
  const int flags = (options.signal_mask ? POSIX_SPAWN_SETSIGMASK : 0) |
                    (options.has_own_session ? POSIX_SPAWN_SETSID : 0);
  posix_spawnattr_setflags(&attributes, static_cast<short>(flags));
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &actions, &attributes,
                                 as_c_strings(arguments).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

Outcome outcome_of(int wait_status, const rusage& usage) {
  const auto in_ns = [](timeval time) {
    return time.tv_sec * kNsPerSecond + time.tv_usec * kNsPerUs;
  };
  return {.exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0,
          .signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0,
          .user_ns = in_ns(usage.ru_utime),
          .system_ns = in_ns(usage.ru_stime)};
}

Outcome run_helper_program(std::vector<std::string> arguments, std::string* output) {
  int ends[2] = {-1, -1};
  if (output && pipe2(ends, O_CLOEXEC) != 0) fail("cannot make a pipe: {}", errno_text());
  const UniqueFd reading(ends[0]);
  UniqueFd writing(ends[1]);
  SpawnOptions options;
  if (output) options.streams = {STDIN_FILENO, writing.get(), writing.get()};
  int32_t pid = 0;
  if (const int error = spawn_program(arguments, options, pid)) {
    throw launch_error(arguments[0], error);
  }
  writing.reset();
  if (output) *output = read_to_end(reading.get()).value_or("");
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return outcome_of(status, {});
}

}  // namespace sonde
