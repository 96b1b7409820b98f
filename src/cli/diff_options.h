#pragma once

#include "analysis/limits.h"
#include "cli/options.h"

namespace sonde {

struct DiffOptions {
  enum class Format : uint8_t { kText, kJson, kMarkdown, kSvg };

  std::vector<std::string> operands;  // files, or with --run commands
  ReadingOptions reading;
  std::vector<Limit> limits;
  bool ignore_exit_code = false;
  bool ignore_uncounted = false;

  bool runs_commands = false;
  std::optional<int64_t> budget_ns;
  size_t most_runs = SIZE_MAX;
  std::string profile_directory;

  std::optional<Blame> blame;
  std::optional<Format> format;
  std::optional<size_t> most_rows;
  std::string output_path = "-";
};

// Throws UsageError.
DiffOptions parse_diff(const std::vector<std::string>& arguments);

}  // namespace sonde
