#include "agent/exec_hooks.h"

#include <alloca.h>
#include <unistd.h>

#include <cstdarg>

#include "agent/hook.h"

// Every way in which libc lets a program start another. These may run in the child of a vfork, so
// they use only the stack.

namespace sonde::agent {
namespace {

template <class Spawn>
int spawn_through(Launch launch, int32_t* pid, Spawn& spawn, const void* actions,
                  const void* attributes) {
  int32_t unwanted_pid = 0;
  if (!pid) pid = &unwanted_pid;
  launch.spawned_pid = pid;
  launch.has_file_actions = actions != nullptr;
  return start_program(launch, [&](Strings ours) {
    return spawn(pid, launch.path, actions, attributes, launch.arguments, ours);
  });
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
  return start_program({path, arguments, environment},
                       [&](Strings ours) { return next_execve(path, arguments, ours); });
}

SONDE_HOOK(int, execvpe, const char* name, Strings arguments, Strings environment) {
  return start_program({name, arguments, environment, true},
                       [&](Strings ours) { return next_execvpe(name, arguments, ours); });
}

SONDE_HOOK(int, fexecve, int fd, Strings arguments, Strings environment) {
  return start_program({"", arguments, environment, false, fd},
                       [&](Strings ours) { return next_fexecve(fd, arguments, ours); });
}

// Some libcs lack it.
SONDE_EXPORT(int, execveat, int fd, const char* path, Strings arguments, Strings environment,
             int flags) {
  return start_program({path, arguments, environment, false, fd}, [&](Strings ours) {
    return static_cast<int>(syscall(SYS_execveat, fd, path, arguments, ours, flags));
  });
}

SONDE_EXPORT(int, execv, const char* path, Strings arguments) {
  return hook_execve(path, arguments, environ);
}

SONDE_EXPORT(int, execvp, const char* name, Strings arguments) {
  return hook_execvpe(name, arguments, environ);
}

SONDE_EXPORT(int, execl, const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(
      first, rest, [&](Strings arguments) { return hook_execve(path, arguments, environ); });
  va_end(rest);
  return result;
}

SONDE_EXPORT(int, execlp, const char* name, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(
      first, rest, [&](Strings arguments) { return hook_execvpe(name, arguments, environ); });
  va_end(rest);
  return result;
}

SONDE_EXPORT(int, execle, const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(first, rest, [&](Strings arguments) {
    return hook_execve(path, arguments, va_arg(rest, Strings));
  });
  va_end(rest);
  return result;
}

SONDE_HOOK(int, posix_spawn, int32_t* pid, const char* path, const void* actions,
           const void* attributes, Strings arguments, Strings environment) {
  return spawn_through({path, arguments, environment}, pid, next_posix_spawn, actions, attributes);
}

SONDE_HOOK(int, posix_spawnp, int32_t* pid, const char* name, const void* actions,
           const void* attributes, Strings arguments, Strings environment) {
  return spawn_through({name, arguments, environment, true}, pid, next_posix_spawnp, actions,
                       attributes);
}

}  // namespace sonde::agent
