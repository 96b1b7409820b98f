#pragma once

#include "base/file.h"
#include "session/observer.h"
#include "store/partial_file.h"

namespace sonde {

// Keeps OUTPUT.partial up to date while a recording runs, so that killing sonde loses little.
class ProgressFile {
 public:
  // Moves an earlier run's file aside, with a note. Does nothing if the output is no regular file.
  ProgressFile(const std::string& output_path, Profile& profile, Observer& observer);

  // Appends the profile's new rows. `starts_again` rewrites the file, if earlier rows changed.
  void save_segment(bool starts_again);
  // For when the profile is safe elsewhere.
  void remove();
  // Empty until something is saved.
  std::string path() const { return file_ ? path_ : ""; }

 private:
  Profile& profile_;
  std::string output_path_;
  std::string path_;  // empty if there is to be none
  UniqueFd file_;     // locked, to keep other runs from moving it
  PartialWriter writer_;
  bool has_failed_ = false;
};

}  // namespace sonde
