#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "cli/manual/verb_manual.h"

namespace sonde {
namespace {

constexpr size_t kHelpWidth = 80;
constexpr size_t kSpellingWidth = 27;

std::string help_lines_of(const OptionManual& option) {
  std::string spelling = fmt::format(
      "{:<3} {}", option.short_name.empty() ? "" : option.short_name + ",", option.long_spelling());
  std::string text;
  if (spelling.size() > kSpellingWidth) {
    text = fmt::format("  {}\n", spelling);
    spelling.clear();
  }
  for (std::string_view lines = option.help; !lines.empty();) {
    text += fmt::format("  {:<{}} {}\n", spelling, kSpellingWidth, take_until(lines, '\n'));
    spelling.clear();
  }
  return text;
}

std::string in_indented_lines(const std::vector<std::string>& words) {
  std::string text;
  std::string line = " ";
  for (const std::string& word : words) {
    if (line.size() + 1 + word.size() > kHelpWidth) text += std::exchange(line, " ") + '\n';
    line += ' ' + word;
  }
  return text + line + '\n';
}

}  // namespace

std::string help_text(const VerbManual& verb, bool explains_rare_options) {
  std::string text =
      fmt::format("Usage: {}\n\n{}\n", absl::StrJoin(verb.synopses, "\n       "), verb.description);
  std::vector<std::string> unexplained;
  for (const OptionSection& section : verb.sections) {
    std::string lines;
    for (const OptionManual& option : section.options) {
      if (option.is_rare && !explains_rare_options) {
        unexplained.push_back(option.long_name);
      } else {
        lines += help_lines_of(option);
      }
    }
    if (!lines.empty()) text += fmt::format("\n{}:\n{}", section.title, lines);
  }
  if (!unexplained.empty()) {
    text += fmt::format("\nRarer options, which `sonde help {}` explains:\n{}", verb.name,
                        in_indented_lines(unexplained));
  }
  return text + fmt::format("\nExamples:\n  {}\n", absl::StrJoin(verb.examples, "\n  "));
}

}  // namespace sonde
