#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "report/subject.h"

namespace sonde {

struct TextStyle {
  bool has_color = false;
  size_t width = 100;
  bool wraps = false;         // a program that reads the text wants each sentence on one line
  bool keeps_blocks = false;  // for showing the page as something other than text
};

// Builds text for a terminal. Names come from other programs, so control characters are replaced.
class TextPage {
 public:
  enum class Tone : uint8_t { kPlain, kStrong, kFaint, kWarning };
  struct Column {
    std::string title;
    bool aligns_right = false;
    Tone tone = Tone::kPlain;
  };
  // The texts of its cells. Beyond a terminal, some are links, and some are drawn.
  struct Row : std::vector<std::string> {
    using vector::vector;

    std::map<size_t, Subject> subjects;
    std::map<size_t, std::vector<double>> heights;  // of the bars that the text stands for
  };
  // One call of `line`, `heading`, `table` or `chart`.
  struct Block {
    enum class Kind : uint8_t { kLine, kHeading, kTable, kChart };
    Kind kind = Kind::kLine;
    std::string text;
    Tone tone = Tone::kPlain;
    std::vector<Column> columns;
    std::vector<Row> rows;
    std::optional<Subject> subject;
    std::vector<double> values;  // of a chart
    double top = 0;
    Range<int64_t> time_ns{};
  };

  explicit TextPage(TextStyle style) : style_(style) {}

  size_t width() const { return style_.width; }
  bool keeps_blocks() const { return style_.keeps_blocks; }
  // Wraps between words, and indents what follows.
  void line(std::string_view text = {}, Tone tone = Tone::kPlain);
  void line_about(Subject subject, std::string_view text);
  // Bars from 0 to `top`, for equal slices of a time.
  void chart(std::vector<double> values, double top, Range<int64_t> time_ns,
             std::string_view caption);
  // With a blank line before it, unless it is the first.
  void heading(std::string_view text);
  // Indented. The titles are shown if there are any, and a column with no content is left out. A
  // row of one cell is a remark on the rows above, and spans the columns. Where lines wrap, a cell
  // that would pass the edge goes on the next line.
  void table(const std::vector<Column>& columns, std::vector<Row> rows);
  // `add_rows` shortens names for a page of the given width. The width shrinks until the table
  // fits or the names would say too little.
  void fitted_table(const std::vector<Column>& columns,
                    const std::function<void(size_t width, std::vector<Row>& rows)>& add_rows);
  // Says how many rows `--top` has left out, if any.
  void rows_left_out(size_t count);
  // The width that `rows` leave for one column that is still empty.
  size_t room_after(const std::vector<Column>& columns, const std::vector<Row>& rows) const;

  const std::string& text() const { return text_; }
  // Empty unless `keeps_blocks`.
  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  void append_line(std::string_view text, Tone tone = Tone::kPlain);
  void append_wrapped(std::string text, size_t position, size_t indent, Tone tone);
  void append_row(const std::vector<Column>& columns, const std::vector<size_t>& widths,
                  const Row& row, bool is_titles);
  std::string toned(std::string_view text, Tone tone) const;

  TextStyle style_;
  std::string text_;
  std::vector<Block> blocks_;
};

using Tone = TextPage::Tone;
using TextRows = std::vector<TextPage::Row>;

// The usual kinds of column. Figures align right.
inline TextPage::Column figures(const std::string& title = "") { return {title, true}; }
inline TextPage::Column key_figures(const std::string& title = "") {
  return {title, true, Tone::kStrong};
}
inline TextPage::Column faint_figures(const std::string& title = "") {
  return {title, true, Tone::kFaint};
}
inline TextPage::Column details(const std::string& title = "") {
  return {title, false, Tone::kFaint};
}

}  // namespace sonde
