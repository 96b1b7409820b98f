#pragma once

#include <map>

#include "import/pprof_messages.h"
#include "model/profile.h"

namespace sonde {

// Gives each set of pprof's labels a thread: the one that they name, or else one named by them.
class PprofLabels {
 public:
  PprofLabels(Profile& profile, std::string program)
      : profile_(profile), program_(std::move(program)) {}

  // Call for every sample, before any `thread_of`.
  void survey(const std::vector<pprof::Label>& labels);
  ThreadId thread_of(const std::vector<pprof::Label>& labels);
  // Notes what was left out.
  void finish();

 private:
  ThreadId add_thread(const std::vector<pprof::Label>& labels);
  bool tells_apart(std::string_view key) const;

  Profile& profile_;
  std::string program_;
  std::map<std::string_view, HashSet<std::string_view>> values_;  // of the other keys
  HashMap<std::string, ThreadId> threads_;
  std::map<std::pair<int32_t, std::string>, ProcessId> processes_;
  bool has_tids_ = false;
  bool has_pids_ = false;
  std::string key_;
};

}  // namespace sonde
