#pragma once

#include <fcntl.h>

#include <cstdint>
#include <initializer_list>
#include <string_view>

// Weak, because a program that has a loader need not have a libc.
extern "C" [[gnu::weak]] char** environ;  // NOLINT(readability-redundant-declaration)

namespace sonde::agent {

using Strings = char* const*;  // ended by a null

// The first entry of the environment that starts with `prefix`, such as "PATH=". Null if none does.
template <class Entry>
Entry* find_setting(Entry* environment, std::string_view prefix) {
  for (; environment && *environment; ++environment) {
    if (std::string_view(*environment).starts_with(prefix)) return environment;
  }
  return nullptr;
}

// With the NUL that `join_at` adds.
inline size_t size_of_joined(std::initializer_list<std::string_view> parts) {
  size_t size = 1;
  for (const std::string_view part : parts) size += part.size();
  return size;
}

inline char* join_at(void* place, std::initializer_list<std::string_view> parts) {
  char* end = static_cast<char*>(place);
  for (const std::string_view part : parts) end += part.copy(end, part.size());
  *end = '\0';
  return static_cast<char*>(place);
}

// A program's call of exec or posix_spawn.
struct Launch {
  const char* path;  // empty if `directory_fd` is the file itself
  Strings arguments;
  Strings environment;
  bool searches_path = false;
  int directory_fd = AT_FDCWD;
  const int32_t* spawned_pid = nullptr;  // null for an exec; else valid once it has started
  bool has_file_actions = false;
};

// Makes that call, with the given environment, and returns its result. It refers to `start`, which
// must outlive it.
class Starter {
 public:
  template <class Start>
  Starter(const Start& start)
      : start_(&start), call_([](const void* erased, Strings environment) {
          return (*static_cast<const Start*>(erased))(environment);
        }) {}

  int operator()(Strings environment) const { return call_(start_, environment); }

 private:
  const void* start_;
  int (*call_)(const void* erased, Strings environment);
};

// Each library that has the hooks defines this, to get itself into the new program. It may run in
// the child of a vfork.
int start_program(const Launch& launch, const Starter& start);

}  // namespace sonde::agent
