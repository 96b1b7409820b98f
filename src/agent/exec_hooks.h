#pragma once

#include <fcntl.h>

#include <cstdint>

// Weak, because a program that has a loader need not have a libc.
extern "C" [[gnu::weak]] char** environ;  // NOLINT(readability-redundant-declaration)

namespace sonde::agent {

using Strings = char* const*;  // ended by a null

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

// Makes that call, with the given environment, and returns its result.
struct Starter {
  const void* context;
  int (*call)(const void* context, Strings environment);

  int operator()(Strings environment) const { return call(context, environment); }
};

// Each library that has the hooks defines this, to get itself into the new program. It may run in
// the child of a vfork.
int start_program(const Launch& launch, const Starter& start);

}  // namespace sonde::agent
