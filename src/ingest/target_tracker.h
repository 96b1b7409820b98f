#pragma once

#include "event/event.h"
#include "ingest/options.h"
#include "ingest/task_state.h"
#include "model/profile.h"

namespace sonde {

// Gives sleeps their targets, and names a lock by its variable.
class TargetTracker {
 public:
  TargetTracker(Profile& profile, const IngestOptions& options)
      : profile_(profile), is_withheld_(options.kept_arguments == KeptArguments::kNone) {}

  void on_target(const Event& event, const TargetEvent& seen, ThreadState& state);

 private:
  // Empty if the word is in no variable.
  std::string variable_at(RuntimeAddress word, const ProcessState& process);

  Profile& profile_;
  const bool is_withheld_;
  HashMap<std::pair<const MappedFile*, ElfAddress>, std::string> variables_;
};

}  // namespace sonde
