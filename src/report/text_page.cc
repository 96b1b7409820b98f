#include "report/text_page.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "report/units.h"

namespace sonde {
namespace {

size_t character_count(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

constexpr size_t kColumnGap = 2;

// In characters, and without the gaps. 0 for a column with no content.
std::vector<size_t> column_widths(const std::vector<TextPage::Column>& columns,
                                  const TextRows& rows) {
  std::vector<size_t> widths(columns.size());
  for (const TextPage::Row& row : rows) {
    for (size_t i = 0; row.size() > 1 && i < std::min(row.size(), columns.size()); ++i) {
      if (row[i].empty()) continue;
      widths[i] = std::max({widths[i], character_count(row[i]), columns[i].title.size()});
    }
  }
  return widths;
}

size_t table_width(const std::vector<TextPage::Column>& columns, const TextRows& rows) {
  size_t total = 0;
  for (const size_t width : column_widths(columns, rows)) {
    if (width != 0) total += kColumnGap + width;
  }
  return total;
}

}  // namespace

std::string TextPage::toned(std::string_view text, Tone tone) const {
  constexpr std::array kCodes = {"", "1", "2", "33"};
  if (!style_.has_color || tone == Tone::kPlain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(tone)], text);
}

void TextPage::line(std::string_view text, Tone tone) {
  if (style_.keeps_blocks) blocks_.push_back({Block::Kind::kLine, std::string(text), tone});
  append_line(text, tone);
}

void TextPage::line_about(Subject subject, std::string_view text) {
  line(text);
  if (style_.keeps_blocks) blocks_.back().subject = std::move(subject);
}

void TextPage::chart(std::vector<double> values, double top, Range<int64_t> time_ns,
                     std::string_view caption) {
  append_line(fmt::format("  {}  {}", draw_bars(values, top), caption));
  if (!style_.keeps_blocks) return;
  blocks_.push_back({.kind = Block::Kind::kChart,
                     .text = std::string(caption),
                     .values = std::move(values),
                     .top = top,
                     .time_ns = time_ns});
}

void TextPage::append_line(std::string_view text, Tone tone) {
  append_wrapped(printable(text), 0, std::min(text.find_first_not_of(' '), text.size()) + 2, tone);
  text_ += '\n';
}

// The text starts at `position` in the current line, and at `indent` in any further one.
void TextPage::append_wrapped(std::string text, size_t position, size_t indent, Tone tone) {
  while (style_.wraps && position < style_.width &&
         position + character_count(text) > style_.width) {
    const size_t blank = text.rfind(' ', style_.width - position);
    if (blank == std::string::npos || position + blank <= indent) break;
    text_ += toned(text.substr(0, blank), tone) + '\n' + std::string(indent, ' ');
    text.erase(0, text.find_first_not_of(' ', blank));
    position = indent;
  }
  text_ += toned(text, tone);
}

void TextPage::heading(std::string_view text) {
  if (style_.keeps_blocks) blocks_.push_back({Block::Kind::kHeading, std::string(text)});
  if (!text_.empty()) append_line({});
  append_line(text, Tone::kStrong);
}

void TextPage::table(const std::vector<Column>& columns, std::vector<Row> rows) {
  if (style_.keeps_blocks) blocks_.push_back({Block::Kind::kTable, {}, {}, columns, rows});
  for (Row& row : rows) {
    if (row.size() == 1) continue;
    row.resize(columns.size());
    for (std::string& cell : row) cell = printable(cell);
  }
  const std::vector<size_t> widths = column_widths(columns, rows);
  Row titles;
  for (const Column& column : columns) titles.push_back(column.title);
  if (!rows.empty() && !absl::StrJoin(titles, "").empty()) {
    append_row(columns, widths, titles, true);
  }
  for (const Row& row : rows) {
    row.size() == 1 ? append_line("    " + row[0]) : append_row(columns, widths, row, false);
  }
}

void TextPage::append_row(const std::vector<Column>& columns, const std::vector<size_t>& widths,
                          const Row& row, bool is_titles) {
  constexpr size_t kIndent = 6;
  size_t written = 0;
  size_t start = kColumnGap;  // of the column
  size_t previous_start = kIndent;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (widths[i] == 0) continue;
    const size_t size = character_count(row[i]);
    const size_t padding = columns[i].aligns_right ? widths[i] - size : 0;
    // A last cell that has half of the page wraps where it is.
    const bool has_room = i + 1 == columns.size() && start * 2 <= style_.width;
    const bool is_shown = size != 0;
    if (style_.wraps && !has_room && start + padding + size > style_.width &&
        (is_shown || columns[i].aligns_right)) {
      const bool fits_below =
          !columns[i].aligns_right && previous_start + size + kColumnGap <= style_.width;
      start = fits_below ? previous_start + kColumnGap : kIndent;
    }
    if (is_shown) {
      if (start < written) {
        text_ += '\n';
        written = 0;
      }
      text_.append(start + padding - written, ' ');
      append_wrapped(row[i], start + padding, start + padding,
                     is_titles ? Tone::kFaint : columns[i].tone);
      written = start + padding + size;
    }
    previous_start = std::exchange(start, start + widths[i] + kColumnGap);
  }
  text_ += '\n';
}

void TextPage::fitted_table(
    const std::vector<Column>& columns,
    const std::function<void(size_t width, std::vector<Row>& rows)>& add_rows) {
  constexpr size_t kLeastWidth = 48;
  for (size_t width = style_.width;; width -= width / 24) {
    std::vector<Row> rows;
    add_rows(width, rows);
    const bool fits = table_width(columns, rows) <= style_.width;
    if (fits || width <= kLeastWidth) return table(columns, std::move(rows));
  }
}

void TextPage::rows_left_out(size_t count) {
  if (count != 0) line(fmt::format("  and {} more; --top 0 shows all", count), Tone::kFaint);
}

size_t TextPage::room_after(const std::vector<Column>& columns,
                            const std::vector<Row>& rows) const {
  return style_.width - std::min(style_.width, table_width(columns, rows) + kColumnGap);
}

}  // namespace sonde
