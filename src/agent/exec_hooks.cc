#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>

#include "agent/recorder_pool.h"

// Programs start others with environments of their own making, as `env -i` does. These hooks put
// our two variables back. They may run in the child of a vfork, so they use only the stack.

namespace sonde::agent {
namespace {

using Strings = char* const*;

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

template <class Start>
int with_our_settings(const char* path, Strings environment, Start start) {
  if (!process.is_recording || process.channel->is_closed) return start(environment);
  announce_exec(path);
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

// Calls `start(arguments)`, and leaves `rest` after the null that ends them.
template <class Start>
int with_listed_arguments(const char* first, va_list rest, Start start) {
  size_t count = 1;
  va_list ahead;
  va_copy(ahead, rest);
  for (const char* argument = first; argument; argument = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return start(arguments);
}

}  // namespace

SONDE_HOOK(int, execve, const char* path, Strings arguments, Strings environment) {
  return with_our_settings(path, environment,
                           [&](Strings ours) { return next_execve(path, arguments, ours); });
}

SONDE_HOOK(int, execvpe, const char* name, Strings arguments, Strings environment) {
  return with_our_settings(name, environment,
                           [&](Strings ours) { return next_execvpe(name, arguments, ours); });
}

SONDE_HOOK(int, fexecve, int fd, Strings arguments, Strings environment) {
  return with_our_settings(nullptr, environment,
                           [&](Strings ours) { return next_fexecve(fd, arguments, ours); });
}

SONDE_HOOK(int, execveat, int fd, const char* path, Strings arguments, Strings environment,
           int flags) {
  return with_our_settings(fd == AT_FDCWD ? path : nullptr, environment, [&](Strings ours) {
    return next_execveat(fd, path, arguments, ours, flags);
  });
}

SONDE_EXPORT(int, execv, const char* path, Strings arguments) {
  return execve(path, arguments, environ);
}

SONDE_EXPORT(int, execvp, const char* name, Strings arguments) {
  return execvpe(name, arguments, environ);
}

SONDE_EXPORT(int, execl, const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(
      first, rest, [&](Strings arguments) { return execve(path, arguments, environ); });
  va_end(rest);
  return result;
}

SONDE_EXPORT(int, execlp, const char* name, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(
      first, rest, [&](Strings arguments) { return execvpe(name, arguments, environ); });
  va_end(rest);
  return result;
}

SONDE_EXPORT(int, execle, const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(first, rest, [&](Strings arguments) {
    return execve(path, arguments, va_arg(rest, Strings));
  });
  va_end(rest);
  return result;
}

SONDE_HOOK(int, posix_spawn, pid_t* pid, const char* path, const void* actions,
           const void* attributes, Strings arguments, Strings environment) {
  return with_our_settings(path, environment, [&](Strings ours) {
    return next_posix_spawn(pid, path, actions, attributes, arguments, ours);
  });
}

SONDE_HOOK(int, posix_spawnp, pid_t* pid, const char* name, const void* actions,
           const void* attributes, Strings arguments, Strings environment) {
  return with_our_settings(name, environment, [&](Strings ours) {
    return next_posix_spawnp(pid, name, actions, attributes, arguments, ours);
  });
}

}  // namespace sonde::agent
