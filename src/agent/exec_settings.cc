#include <alloca.h>

#include <algorithm>
#include <cstring>

#include "agent/exec_hooks.h"
#include "agent/recorder_pool.h"

// Programs start others with environments of their own making, as `env -i` does. This puts our two
// variables back.

namespace sonde::agent {
namespace {

constexpr std::string_view kPreloadPrefix = "LD_PRELOAD=";

// Such a child shares its parent's memory, so it must not take a recorder or announce an image.
// libc still has the parent's tid for it, and the id of a thread's CPU clock reveals that tid.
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

// Drops what does not fit.
class CommandWriter {
 public:
  static constexpr size_t kMostBytes = 32 * kSmallPageBytes;  // the kernel's MAX_ARG_STRLEN

  CommandWriter() = default;
  CommandWriter(const CommandWriter&) = delete;
  CommandWriter& operator=(const CommandWriter&) = delete;
  ~CommandWriter() { unmap_array(text_, kMostBytes); }

  void add(std::string_view part) {
    for (const char letter : part) {
      if (text_ && length_ < kMostBytes) text_[length_++] = letter;
    }
  }
  void add_quoted(std::string_view word) {
    add(" '");
    for (const char& letter : word) add(letter == '\'' ? "'\\''" : std::string_view(&letter, 1));
    add("'");
  }
  // Null if something was dropped.
  const char* text() const { return length_ < kMostBytes ? text_ : nullptr; }

 private:
  char* text_ = map_array<char>(kMostBytes);  // a thread's stack may be smaller than a command
  size_t length_ = 0;
};

template <class Call>
auto run_with_settings(const char* command, Strings settings, Call call) {
  CommandWriter writer;
  writer.add("export");
  for (; *settings; ++settings) {
    const std::string_view setting = *settings;
    if (setting.starts_with(kPreloadPrefix) || setting == process.channel_setting) {
      writer.add_quoted(setting);
    }
  }
  writer.add("; exec /bin/sh -c --");
  writer.add_quoted(command);
  writer.add(" sh");
  if (writer.text()) return call(writer.text());
  report_text(Message::kUnreached, static_cast<uint64_t>(Unreached::kShellCommand));
  return call(command);
}

// system and popen start their shell from inside libc, past the hooks of exec and posix_spawn, and
// with `environ`. That cannot be swapped for the call, since other threads read it. So if it lacks
// our variables, the shell is told to set them and to start again with the program's command.
template <class Call>
auto run_in_shell(const char* command, Call call) {
  if (!command) return call(command);
  const Launch launch{"/bin/sh", nullptr, environ};
  decltype(call(command)) result{};
  start_program(launch, [&](Strings ours) {
    result = ours == launch.environment ? call(command) : run_with_settings(command, ours, call);
    return 0;
  });
  return result;
}

}  // namespace

int start_program(const Launch& launch, const Starter& start) {
  const Strings environment = launch.environment;
  if (!process.is_recording || process.channel->is_closed) return start(environment);
  if (launch.directory_fd == AT_FDCWD) announce_exec(launch.path);
  size_t count = 0;
  std::string_view preloaded;
  bool has_channel = false;  // perhaps that of another sonde, to which we then leave the program
  for (; environment && environment[count]; ++count) {
    const std::string_view setting = environment[count];
    if (setting.starts_with(kPreloadPrefix)) preloaded = setting.data() + kPreloadPrefix.size();
    has_channel |= setting.starts_with(kChannelSetting);
  }
  const bool has_agent = preloaded.find(process.own_path) != std::string_view::npos;
  if (has_agent && has_channel) return start(environment);

  auto** settings = static_cast<char**>(alloca((count + 3) * sizeof(char*)));
  char** next = settings;
  for (char* setting : std::span(environment, count)) {
    if (has_agent || !std::string_view(setting).starts_with(kPreloadPrefix)) *next++ = setting;
  }
  if (!has_agent) {
    const std::initializer_list<std::string_view> parts = {kPreloadPrefix, process.own_path,
                                                           preloaded.empty() ? "" : ":", preloaded};
    void* place = alloca(size_of_joined(parts));
    *next++ = join_at(place, parts);
  }
  if (!has_channel) *next++ = const_cast<char*>(process.channel_setting);
  *next = nullptr;
  return start(settings);
}

SONDE_HOOK(int, system, const char* command) {
  return run_in_shell(command, [](const char* text) { return next_system(text); });
}

SONDE_HOOK(void*, popen, const char* command, const char* mode) {
  return run_in_shell(command, [&](const char* text) { return next_popen(text, mode); });
}

}  // namespace sonde::agent
