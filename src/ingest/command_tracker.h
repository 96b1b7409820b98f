#pragma once

#include <deque>

#include "base/hash_map.h"
#include "event/event.h"
#include "ingest/argument_filter.h"
#include "ingest/options.h"
#include "model/profile.h"

namespace sonde {

// Finds out which words of a live process's command name files. A short process has ended before
// its command arrives, so a relative path is also tried where others ran lately, and where we do.
class FileLookup {
 public:
  // Remembers the working directory of `pid`. False if that process is gone, or closed to us.
  bool add_directory_of(int32_t pid);

  // Valid while this object is. With a `pid`, absolute paths are tried under its root too.
  ExistingNames names_seen_by(std::optional<int32_t> pid = std::nullopt);

 private:
  bool has_file(std::string_view path, std::optional<int32_t> pid) const;
  bool has_program(std::string_view name);

  std::deque<std::string> directories_;    // the latest first
  HashMap<std::string, bool> is_program_;  // a search of PATH takes a system call for each entry
};

// Gives each live process its program and as much of its command as may be saved. The rest never
// enters the Profile, and so no file, even if we are killed.
class CommandTracker {
 public:
  CommandTracker(Profile& profile, KeptArguments kept) : profile_(profile), kept_(kept) {}

  void on_program(ProcessId id, const NameEvent& name);
  // Looks for its files again: by now it has written its outputs.
  void on_exit(ProcessId id);

 private:
  struct WholeCommand {
    std::string task_name;
    std::vector<std::string> words;
  };

  ExistingNames names_seen_by(ProcessId id);

  Profile& profile_;
  KeptArguments kept_;
  FileLookup files_;
  HashMap<ProcessId, WholeCommand> with_omissions_;  // of processes that still run
};

// What may be saved of the command that we are about to launch.
std::vector<std::string> launched_command_to_save(std::span<const std::string> words,
                                                  KeptArguments kept);

}  // namespace sonde
