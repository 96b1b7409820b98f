#pragma once

#include "event/event.h"
#include "ingest/file_lookup.h"
#include "ingest/options.h"
#include "model/profile.h"

namespace sonde {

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
