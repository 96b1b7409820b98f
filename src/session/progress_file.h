#pragma once

#include <functional>

#include "base/file.h"
#include "session/observer.h"
#include "store/partial_file.h"

namespace sonde {

// Keeps OUTPUT.partial up to date while a recording runs, so that killing sonde loses little.
class ProgressFile {
 public:
  // One that an earlier run left is moved aside, with a note. An output that is no file gets none.
  ProgressFile(const std::string& output_path, Profile& profile, Observer& observer);

  // `prepare` brings the profile up to date. Call this often: it writes only when that is due.
  void save_if_due(const std::function<void()>& prepare = {});
  // For when the profile is safe elsewhere.
  void remove();
  // Empty until something is saved.
  std::string path() const { return file_ ? path_ : ""; }

 private:
  void save();

  Profile& profile_;
  std::string output_path_;
  std::string path_;  // empty if there is to be none
  UniqueFd file_;     // locked, which tells other runs that it is in use
  PartialWriter writer_;
  int64_t next_save_ns_;
};

}  // namespace sonde
