#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace sonde {

// Replaces %p with our pid, %h with the host's name, %q{VAR} with that variable and %% with %. Any
// other % stays. Throws if a variable is unset or empty, since MPI ranks would then share a name.
std::string expand_output_name(std::string_view pattern);

template <class Format>
Format format_by_extension(std::string_view path, Format otherwise,
                           std::initializer_list<std::pair<std::string_view, Format>> extensions) {
  for (const auto& [extension, format] : extensions) {
    if (path.ends_with(extension)) return format;
  }
  return otherwise;
}

// The format that a reader would expect of a file with this name, such as "HTML". Empty if the name
// promises none, or only text.
std::string_view format_promised_by(std::string_view path);

// Throws if the name is that of a report or an image.
void check_name_of_profile(std::string_view path);

}  // namespace sonde
