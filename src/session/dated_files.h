#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/profile.h"

namespace sonde {

// Profiles that are named by a time, beside the output: profile-20270102T030405.678Z.json.gz.
class DatedFiles {
 public:
  // `kind` goes before the time.
  DatedFiles(const std::string& output_path, std::string_view kind,
             std::optional<size_t> most_count);

  // Returns its path. Then the oldest go, also those of an earlier run.
  std::string save(const Profile& profile, int64_t unix_ms) const;
  // For a shell.
  std::string pattern() const { return prefix_ + "[0-9]*" + suffix_; }

 private:
  bool is_dated_name(std::string_view name) const;

  std::string prefix_;
  std::string suffix_;
  std::optional<size_t> most_count_;
};

}  // namespace sonde
