#pragma once

#include <string>
#include <string_view>

namespace sonde {

// The path of a file that comes with sonde: beside the program in a build, and in ../lib/sonde once
// installed. Throws if it is in neither place.
std::string find_installed_file(std::string_view name);

// The program that a shell would run for `name`. Empty if there is none.
std::string find_program(const std::string& name, std::string_view search_path);

}  // namespace sonde
