#include "import/text_forms.h"

#include <iconv.h>

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

std::string utf8_from_utf16(std::string text, const std::string& file_name) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    fail("cannot read {}: it is UTF-16, which iconv lacks here; save it as UTF-8", file_name);
  }
  std::string converted(text.size() / 2 * 3, '\0');
  char* from = text.data();
  char* to = converted.data();
  size_t unread_bytes = text.size();
  size_t free_bytes = converted.size();
  iconv(converter, &from, &unread_bytes, &to, &free_bytes);
  iconv_close(converter);
  if (unread_bytes != 0) {
    fail("cannot read {}: it starts as UTF-16, but is damaged or cut short at byte {}", file_name,
         text.size() - unread_bytes);
  }
  converted.resize(converted.size() - free_bytes);
  return converted;
}

bool is_all_of(std::string_view word, std::string_view characters) {
  return !word.empty() && word.find_first_not_of(characters) == std::string_view::npos;
}

// "demo  100 [000]  10.001000:  1000000 cpu-clock:"
bool has_time_and_event(std::string_view line) {
  while (!line.empty()) {
    const std::string_view word = take_word(line);
    if (!word.ends_with(':') || !contains(word, ".") || !is_all_of(word, "0123456789.:")) continue;
    const std::string_view next = take_word(line);
    return next.ends_with(':') || (is_all_of(next, "0123456789") && take_word(line).ends_with(':'));
  }
  return false;
}

// "\t    401130 hot+0x10 (/srv/demo)"
bool is_callchain_entry(std::string_view line) {
  return line.starts_with('\t') && line.ends_with(')') &&
         is_all_of(take_word(line), "0123456789abcdef");
}

// Without callchains, perf aligns a task's name to the right of 16 columns.
bool starts_with_aligned_name(std::string_view line) {
  constexpr size_t kNameColumns = 16;
  return line.size() > kNameColumns && line[0] == ' ' && line[kNameColumns - 1] != ' ' &&
         line[kNameColumns] == ' ';
}

}  // namespace

void undo_byte_order_mark(InputFile& input) {
  if (std::array<uint8_t, 3> mark{}; input.peek(mark.size()) == "\xef\xbb\xbf") {
    input.read(mark);
  } else if (input.peek(2) == "\xff\xfe" || input.peek(2) == "\xfe\xff") {
    input.put_back(utf8_from_utf16(input.read_rest(), input.name()));
  }
}

bool looks_like_perf_script(InputFile& input) {
  std::string_view text = input.peek(16 * kKiB);
  text = text.substr(0, text.rfind('\n'));
  size_t line_count = 0;
  size_t aligned_count = 0;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (trim(line).empty() || line.starts_with('#')) continue;
    if (contains(line, ";")) return false;
    if (has_time_and_event(line) || is_callchain_entry(line)) return true;
    ++line_count;
    aligned_count += starts_with_aligned_name(line) ? 1 : 0;
  }
  return line_count != 0 && aligned_count == line_count;
}

}  // namespace sonde
