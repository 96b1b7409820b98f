#pragma once

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/text.h"
#include "event/source_info.h"

// What the readers of trace.dat and of text share.

namespace sonde {

inline constexpr uint32_t kMostTracedCpus = 8192;

inline SourceInfo describe_trace() {
  return {.is_trace = true,
          .has_handovers = true,
          .has_cpus = true,
          .sees_all_cpus = true,
          .kernel_sampled = true};
}

// The top-level buffer has an empty name.
inline void note_other_buffers(const std::vector<std::string>& names, Diagnostics& diagnostics) {
  if (names.empty()) return;
  diagnostics.note(
      fmt::format("The trace also has events in \"{}\"; --instance chooses the buffer.",
                  printable(absl::StrJoin(names, "\" and \""))));
}

inline std::string missing_buffer(const std::string& name, const std::vector<std::string>& others) {
  if (others.empty()) return fmt::format("it has no buffer \"{}\"", name);
  return fmt::format("it has no buffer \"{}\", but has events in \"{}\"", name,
                     printable(absl::StrJoin(others, "\" and \"")));
}

}  // namespace sonde
