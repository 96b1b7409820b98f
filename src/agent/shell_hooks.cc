#include <algorithm>

#include "agent/exec_hooks.h"
#include "agent/recorder_pool.h"

// system and popen start their shell from inside libc, past the hooks of exec and posix_spawn, and
// with `environ`. That cannot be swapped for the call, since other threads read it. So if it lacks
// our variables, the shell is told to set them and to start again with the program's command.

namespace sonde::agent {
namespace {

// Drops what does not fit.
class CommandWriter {
 public:
  static constexpr size_t kMostBytes = 32 * kPageBytes;  // the kernel's MAX_ARG_STRLEN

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

bool is_our_setting(std::string_view setting) {
  return setting.starts_with("LD_PRELOAD=") || setting == process.channel_setting;
}

template <class Call>
auto run_with_settings(const char* command, Strings settings, Call call) {
  CommandWriter writer;
  writer.add("export");
  for (; *settings; ++settings) {
    if (is_our_setting(*settings)) writer.add_quoted(*settings);
  }
  writer.add("; exec /bin/sh -c --");
  writer.add_quoted(command);
  writer.add(" sh");
  if (writer.text()) return call(writer.text());
  report_text(Message::kUnreached, static_cast<uint64_t>(Unreached::kShellCommand));
  return call(command);
}

template <class Call>
auto run_in_shell(const char* command, Call call) {
  if (!command) return call(command);
  const Launch launch{"/bin/sh", nullptr, environ};
  decltype(call(command)) result{};
  const auto run = [&](Strings ours) {
    result = ours == launch.environment ? call(command) : run_with_settings(command, ours, call);
    return 0;
  };
  start_program(launch, {&run, [](const void* context, Strings ours) {
                           return (*static_cast<decltype(&run)>(context))(ours);
                         }});
  return result;
}

}  // namespace

SONDE_HOOK(int, system, const char* command) {
  return run_in_shell(command, [](const char* text) { return next_system(text); });
}

SONDE_HOOK(void*, popen, const char* command, const char* mode) {
  return run_in_shell(command, [&](const char* text) { return next_popen(text, mode); });
}

}  // namespace sonde::agent
