#pragma once

#include <initializer_list>

#include "analysis/call_tree.h"
#include "session/options.h"

// How the verbs that read a profile turn their options into what a report needs.

namespace sonde {

inline Inlined inlined_calls(const ReadingOptions& options) {
  return options.hides_inlined ? Inlined::kInTheirCallers : Inlined::kAsFrames;
}

// 0 asks for all, and so does JSON unless a number is given.
inline size_t row_limit(std::optional<size_t> chosen, bool is_json, size_t for_people) {
  const size_t count = chosen.value_or(is_json ? 0 : for_people);
  return count == 0 ? SIZE_MAX : count;
}

template <class Format>
Format format_by_extension(std::string_view path, Format otherwise,
                           std::initializer_list<std::pair<std::string_view, Format>> extensions) {
  for (const auto& [extension, format] : extensions) {
    if (path.ends_with(extension)) return format;
  }
  return otherwise;
}

}  // namespace sonde
