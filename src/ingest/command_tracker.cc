#include "ingest/command_tracker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/environment.h"
#include "base/text.h"
#include "os/installation.h"
#include "os/procfs.h"

namespace sonde {
namespace {

// Any word is tried, so this opens nothing, mounts nothing, and takes a network's cached answer.
bool path_exists(const std::string& path) {
  struct statx status {};
  return statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
               0, &status) == 0;
}

// An interpreter, its option, and a script.
constexpr size_t kMostWordsToProgram = 3;

std::span<const std::string> words_to_program(std::span<const std::string> words) {
  return words.first(std::min(words.size(), kMostWordsToProgram));
}

// The kernel cuts a name short. Of a script, the second argument has the whole name.
std::string program_name(std::string_view task_name, std::span<const std::string> words) {
  for (const std::string& word : words_to_program(words)) {
    if (base_name(word).substr(0, kLongestTaskNameBytes) == task_name) {
      return repair_utf8(base_name(word));
    }
  }
  return repair_utf8(task_name);
}

// A linker's command can be megabytes long.
std::vector<std::string> bounded_arguments(std::span<const std::string> arguments) {
  constexpr size_t kMostBytes = 16 * kKiB;
  std::vector<std::string> kept;
  size_t room_bytes = kMostBytes;
  for (const std::string& argument : arguments) {
    if (argument.size() >= room_bytes) {
      kept.push_back(argument.substr(0, room_bytes) + "...");
      break;
    }
    kept.push_back(argument);
    room_bytes -= argument.size() + 1;
  }
  return kept;
}

std::vector<std::string> as_valid_utf8(std::vector<std::string> words) {
  for (std::string& word : words) word = repair_utf8(word);
  return words;
}

}  // namespace

bool FileLookup::add_directory_of(int32_t pid) {
  constexpr size_t kMostDirectories = 4;
  std::error_code error;
  std::string directory = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), error);
  if (error) return false;
  std::erase(directories_, directory);
  directories_.push_front(std::move(directory));
  if (directories_.size() > kMostDirectories) directories_.pop_back();
  return true;
}

ExistingNames FileLookup::names_seen_by(std::optional<int32_t> pid) {
  return {[this, pid](std::string_view path) { return has_file(path, pid); },
          [this](std::string_view name) { return has_program(name); }};
}

bool FileLookup::has_file(std::string_view path, std::optional<int32_t> pid) const {
  if (path.empty()) return false;
  if (path_exists(std::string(path))) return true;
  // These two lead into a container, whose directories have other paths for us.
  const bool is_absolute = path.starts_with('/');
  if (pid && path_exists(fmt::format("/proc/{}/{}/{}", *pid, is_absolute ? "root" : "cwd", path))) {
    return true;
  }
  return !is_absolute && std::ranges::any_of(directories_, [&](const std::string& directory) {
    return path_exists(fmt::format("{}/{}", directory, path));
  });
}

bool FileLookup::has_program(std::string_view name) {
  constexpr size_t kMostRemembered = 1024;
  if (name.size() > NAME_MAX) return false;
  if (is_program_.size() == kMostRemembered) is_program_.clear();
  const auto [entry, is_new] = is_program_.try_emplace(std::string(name));
  if (is_new) entry->second = !find_program(entry->first, environment_value("PATH")).empty();
  return entry->second;
}

// A process that is gone most likely ran where its parent does.
ExistingNames CommandTracker::names_seen_by(ProcessId id) {
  constexpr int kMostGenerations = 4;
  for (int tried = 0; id && tried < kMostGenerations; ++tried, id = profile_.processes[id].parent) {
    const int32_t pid = profile_.processes[id].pid;
    if (!task_is_gone(pid) && files_.add_directory_of(pid)) return files_.names_seen_by(pid);
  }
  return files_.names_seen_by();
}

void CommandTracker::on_program(ProcessId id, const NameEvent& name) {
  Process& process = profile_.processes[id];
  with_omissions_.erase(id);
  std::vector<std::string> words = bounded_arguments(name.arguments);
  std::vector<std::string> harmless;
  if (!words.empty()) {  // else the pid may be of another machine
    harmless = filter_process_command(
        kept_ == KeptArguments::kHarmless ? std::span(words) : words_to_program(words), name.name,
        names_seen_by(id));
  }
  process.program = program_name(name.name, harmless);
  if (kept_ == KeptArguments::kAll) {
    process.arguments = as_valid_utf8(std::move(words));
  } else if (kept_ == KeptArguments::kHarmless) {
    if (harmless != words) with_omissions_[id] = {std::string(name.name), std::move(words)};
    process.arguments = as_valid_utf8(std::move(harmless));
  }
}

void CommandTracker::on_exit(ProcessId id) {
  const auto entry = with_omissions_.extract(id);
  if (!entry) return;
  const WholeCommand& command = entry.mapped();
  const std::vector<std::string> now =
      filter_process_command(command.words, command.task_name, names_seen_by(id));
  std::vector<std::string>& saved = profile_.processes[id].arguments;
  if (now.size() != saved.size()) return;  // a title, whose words are not in step
  for (size_t i = 0; i < now.size(); ++i) {
    if (saved[i].ends_with(kOmitted)) saved[i] = repair_utf8(now[i]);
  }
}

std::vector<std::string> launched_command_to_save(std::span<const std::string> words,
                                                  KeptArguments kept) {
  if (kept == KeptArguments::kNone) return {};
  if (kept == KeptArguments::kAll) return {words.begin(), words.end()};
  return filter_command(words, FileLookup().names_seen_by());
}

}  // namespace sonde
