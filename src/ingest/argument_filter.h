#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/task.h"

// Decides which parts of a command may be saved. It lets through what is known to be harmless, and
// never asks whether a word looks like a secret. docs/builds.md gives the rule to users.

namespace sonde {

// What exists where the command ran. By default nothing is known to.
struct ExistingNames {
  using Test = std::function<bool(std::string_view)>;

  Test has_file = [](std::string_view /*path*/) { return false; };
  Test has_program = [](std::string_view /*name*/) { return false; };  // on PATH
};

// A word for each of `words`, with kOmitted in place of all or the end of some. The caller vouches
// that the first is the program.
std::vector<std::string> filter_command(std::span<const std::string> words,
                                        const ExistingNames& existing);

// For a command whose words were joined by blanks. A quoted value cannot be told from several
// words there, so the result ends at its first omission.
std::vector<std::string> filter_joined_command(std::string_view text,
                                               const ExistingNames& existing);

// For the words that /proc shows, of a process that the kernel calls `task_name`. The first can be
// any text: the parent chooses it, and the process may replace it with a title.
std::vector<std::string> filter_process_command(std::span<const std::string> words,
                                                std::string_view task_name,
                                                const ExistingNames& existing);

// For a title such as "nginx: worker process": the program's name, and the words after it as far as
// they are known to name roles. Empty if `text` is no such title of the task.
std::string filter_title(std::string_view text, std::string_view task_name);

}  // namespace sonde
