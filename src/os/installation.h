#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/temporary_directory.h"

namespace sonde {

// What starts another sonde like this one.
std::string own_program_path();

// The path of a file that comes with sonde: beside the program in a build, and in ../lib/sonde once
// installed. Throws if it is in neither place.
std::string find_installed_file(std::string_view name);

// A library that comes with sonde. LD_PRELOAD has no way to quote, so an awkward path is replaced
// by a link, which lasts as long as this does.
class PreloadableLibrary {
 public:
  explicit PreloadableLibrary(std::string_view name);
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::optional<TemporaryDirectory> spare_;
};

// The program that a shell would run for `name`. Empty if there is none.
std::string find_program(const std::string& name, std::string_view search_path);

}  // namespace sonde
