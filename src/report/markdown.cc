#include "report/markdown.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kMarkupCharacters = "\\`*_[]<>|~&$@#:!";

// A bar ends the cell even inside a code span, unless it is escaped.
std::string markdown_cell(const std::string& text) {
  return " " + absl::StrReplaceAll(text, {{"|", "\\|"}}) + " |";
}

}  // namespace

std::string markdown_code(std::string_view name) {
  if (name.empty()) return "";
  std::string fence = "`";
  while (contains(name, fence)) fence += '`';
  const std::string_view padding = fence.size() > 1 ? " " : "";
  return fmt::format("{0}{1}{2}{1}{0}", fence, padding, printable(name));
}

// A backslash would not keep "@name" or "#12" from becoming a link.
std::string markdown_prose(std::string_view text) {
  const std::string plain = printable(text);
  std::string_view rest = plain;
  std::vector<std::string> words;
  for (std::string_view word; !(word = take_word(rest)).empty();) {
    const std::string_view inner = word.substr(0, word.size() - word.ends_with(':'));
    const bool is_plain = inner.find_first_of(kMarkupCharacters) == std::string_view::npos;
    words.push_back(is_plain ? std::string(word)
                             : markdown_code(inner).append(word.substr(inner.size())));
  }
  return absl::StrJoin(words, " ");
}

std::string markdown_table(const std::vector<TextPage::Column>& columns, const TextRows& rows) {
  std::vector<std::string> lines(rows.size() + 2, "|");
  for (size_t at = 0; at < columns.size(); ++at) {
    if (std::ranges::all_of(rows, [&](const auto& row) { return row[at].empty(); })) continue;
    lines[0] += markdown_cell(columns[at].title);
    lines[1] += columns[at].aligns_right ? "--:|" : ":--|";
    for (size_t row = 0; row < rows.size(); ++row) lines[row + 2] += markdown_cell(rows[row][at]);
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace sonde
