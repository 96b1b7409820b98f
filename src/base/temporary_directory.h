#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/environment.h"
#include "base/error.h"

namespace sonde {

// A private directory that goes, with all that is in it, when this does.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    const std::string_view parent = environment_value("TMPDIR");
    path_ = fmt::format("{}/sonde-XXXXXX", parent.starts_with('/') ? parent : "/tmp");
    if (!mkdtemp(path_.data())) fail("cannot make {}: {}; set TMPDIR", path_, errno_text());
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace sonde
