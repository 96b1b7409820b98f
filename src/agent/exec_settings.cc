#include <alloca.h>

#include <cstring>

#include "agent/exec_hooks.h"
#include "agent/recorder_pool.h"

// Programs start others with environments of their own making, as `env -i` does. This puts our two
// variables back.

namespace sonde::agent {
namespace {

constexpr std::string_view kPreloadPrefix = "LD_PRELOAD=";

// It has its parent's memory, so it must not take a recorder, or announce an image, under its own
// ids. libc still knows it by its parent's tid, of which the id of its clock is made.
bool is_child_of_vfork() {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  return ~(clock >> 3) != system_call(SYS_gettid);
}

// sonde looks at the file, to say so if it is one that we cannot enter.
void announce_exec(const char* path) {
  if (!path ||
      ((!this_thread.recorder || recorder_pool->code_version == 0) && is_child_of_vfork())) {
    return;
  }
  std::array<char, 1024> whole{};
  size_t length = 0;
  if (path[0] != '/' && std::strchr(path, '/')) {
    length = std::max<long>(system_call(SYS_getcwd, whole.data(), whole.size() - 1), 1);
    whole[length - 1] = '/';
  }
  length += std::string_view(path).copy(&whole[length], whole.size() - length);
  report_text(Message::kWillExec, 0, {whole.data(), length});
}

}  // namespace

int start_program(const Launch& launch, const Starter& start) {
  const Strings environment = launch.environment;
  if (!process.is_recording || process.channel->is_closed) return start(environment);
  if (launch.directory_fd == AT_FDCWD) announce_exec(launch.path);
  const std::string_view channel_prefix(process.channel_setting, std::strlen(kChannelVariable) + 1);
  size_t count = 0;
  std::string_view preloaded;
  bool has_channel = false;  // perhaps that of another sonde, which we then leave it to
  for (; environment && environment[count]; ++count) {
    const std::string_view setting = environment[count];
    if (setting.starts_with(kPreloadPrefix)) preloaded = setting.data() + kPreloadPrefix.size();
    has_channel |= setting.starts_with(channel_prefix);
  }
  const bool has_agent = preloaded.find(process.own_path) != std::string_view::npos;
  if (has_agent && has_channel) return start(environment);

  auto** settings = static_cast<char**>(alloca((count + 3) * sizeof(char*)));
  char** next = settings;
  for (char* setting : std::span(environment, count)) {
    if (has_agent || !std::string_view(setting).starts_with(kPreloadPrefix)) *next++ = setting;
  }
  if (!has_agent) {
    const std::array<std::string_view, 4> parts = {kPreloadPrefix, process.own_path,
                                                   preloaded.empty() ? "" : ":", preloaded};
    char* end = *next++ =
        static_cast<char*>(alloca(parts[0].size() + parts[1].size() + preloaded.size() + 2));
    for (const std::string_view part : parts) end += part.copy(end, part.size());
    *end = '\0';
  }
  if (!has_channel) *next++ = const_cast<char*>(process.channel_setting);
  *next = nullptr;
  return start(settings);
}

}  // namespace sonde::agent
