#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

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
  using Row = std::vector<std::string>;
  // One call of `line`, `heading` or `table`.
  struct Block {
    enum class Kind : uint8_t { kLine, kHeading, kTable };
    Kind kind = Kind::kLine;
    std::string text;
    Tone tone = Tone::kPlain;
    std::vector<Column> columns;
    std::vector<Row> rows;
  };

  explicit TextPage(TextStyle style) : style_(style) {}

  size_t width() const { return style_.width; }
  // Wraps between words, and indents what follows.
  void line(std::string_view text = {}, Tone tone = Tone::kPlain);
  // With a blank line before it, unless it is the first.
  void heading(std::string_view text);
  // Indented. The titles are shown if there are any, and a column with no content is left out. A
  // row of one cell is a remark on the rows above, and spans the columns. Where lines wrap, a cell
  // that would pass the edge goes on the next line.
  void table(const std::vector<Column>& columns, std::vector<Row> rows);
  // `add_rows` shortens its names as for a page of the given width. It is asked again with less,
  // until the table fits or the names would say too little.
  void fitted_table(const std::vector<Column>& columns,
                    const std::function<void(size_t width, std::vector<Row>& rows)>& add_rows);
  // Says how many rows `--top` has left out, if any.
  void rows_left_out(size_t count);
  // What these rows, whose last column is still empty, leave for it.
  size_t room_after(const std::vector<Column>& columns, const std::vector<Row>& rows) const;

  const std::string& text() const { return text_; }
  // Empty unless the style keeps them.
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

// In characters, and without the gaps. 0 for a column with no content.
std::vector<size_t> column_widths(const std::vector<TextPage::Column>& columns,
                                  const TextRows& rows);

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
