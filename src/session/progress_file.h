#pragma once

#include "base/file.h"
#include "session/observer.h"
#include "store/partial_file.h"

namespace sonde {

// Keeps OUTPUT.partial up to date while a recording runs, so that killing sonde loses little.
class ProgressFile {
 public:
  // One that an earlier run left is moved aside, with a note. An output that is no file gets none.
  ProgressFile(const std::string& output_path, Profile& profile, Observer& observer);

  // Adds what is new in the profile. If rows of earlier segments have changed, it starts again.
  void save_segment(bool starts_again);
  // For when the profile is safe elsewhere.
  void remove();
  // Empty until something is saved.
  std::string path() const { return file_ ? path_ : ""; }

 private:
  Profile& profile_;
  std::string output_path_;
  std::string path_;  // empty if there is to be none
  UniqueFd file_;     // locked, which tells other runs that it is in use
  PartialWriter writer_;
  bool has_failed_ = false;
};

}  // namespace sonde
