#pragma once

#include "analysis/code_importer.h"

namespace sonde {

// Joins profiles one at a time, and keeps nothing of an input but its part of the result.
class ProfileMerger {
 public:
  // `file` names the input in messages and as an origin. Throws if the inputs' kinds differ.
  void add(Profile input, const std::string& file);
  // Needs at least one input.
  Profile finish() &&;

 private:
  // A note, and the inputs that have it.
  struct Remark {
    Note note;
    std::string first_file;
    size_t input_count = 0;
  };

  void add_description(const Profile& input);
  void add_events(Profile& input);
  void add_tasks(Profile& input, const std::string& file);
  void add_remarks(const Profile& input, const std::string& file);
  void note_remarks();

  Profile merged_;
  CodeImporter code_{merged_};
  size_t input_count_ = 0;
  std::string first_file_;
  std::string kind_;
  std::vector<Remark> notes_;
  std::vector<Remark> weights_;    // each text names a weight
  HashSet<int64_t> intervals_ns_;  // between samples of CPU time
};

// Makes of several recordings of one command what `--iteration-count` would have given: a profile
// whose figures are those of a run, and not sums as in a merged one. Needs at least one.
Profile join_runs(std::vector<Profile> recordings);

}  // namespace sonde
