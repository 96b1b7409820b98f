#pragma once

#include <deque>

#include "base/hash_map.h"
#include "ingest/argument_filter.h"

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

}  // namespace sonde
