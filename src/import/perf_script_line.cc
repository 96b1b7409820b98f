#include "import/perf_script_line.h"

#include "base/clock.h"
#include "base/text.h"
#include "source/ftrace/text_line.h"

namespace sonde {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kInlinedMark = " (inlined)";
// With the blanks before them. Only these tell the numbers of a line apart.
constexpr size_t kPeriodWidth = 10;
constexpr size_t kAddressWidth = 17;

bool is_space(char c) { return c == ' ' || c == '\t'; }

struct Word {
  std::string_view text;
  size_t width = 0;
};

Word take_first_word(std::string_view& text) {
  size_t start = 0;
  while (start < text.size() && is_space(text[start])) ++start;
  size_t end = start;
  while (end < text.size() && !is_space(text[end])) ++end;
  const Word word{text.substr(start, end - start), end};
  text.remove_prefix(end);
  return word;
}

Word last_word_of(std::string_view& text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  size_t start = text.size();
  while (start > 0 && !is_space(text[start - 1])) --start;
  size_t field_start = start;
  while (field_start > 0 && is_space(text[field_start - 1])) --field_start;
  return {text.substr(start), text.size() - field_start};
}

bool is_address(const Word& word) {
  return word.width >= kAddressWidth && word.text.size() <= 16 && is_all_of(word.text, kHexDigits);
}

// "12.345678:"
std::optional<int64_t> parse_script_time_ns(std::string_view word) {
  const std::optional<int64_t> time_ns = parse_trace_seconds_ns(word.substr(0, word.size() - 1));
  return time_ns == INT64_MAX ? 0 : time_ns;  // perf's mark for "at the end"
}

// Removes the last word if `read` takes it.
template <class Read>
bool take_last_word(std::string_view& text, Read read) {
  const Word word = last_word_of(text);
  if (word.text.empty() || !read(word)) return false;
  text.remove_suffix(word.text.size());
  return true;
}

// All that comes before the time. A name may hold blanks and numbers, so this reads from the right.
void read_task(std::string_view text, ScriptHead& head) {
  if (!head.time_ns) {
    take_last_word(text, [&](const Word& word) {
      if (word.width >= kPeriodWidth && !is_address(word)) {
        head.period = parse_integer<uint64_t>(word.text);
      }
      return head.period.has_value();
    });
  }
  // -F +tod
  for (const char separator : {':', '-'}) {
    take_last_word(text, [&](const Word& word) {
      return word.text.size() >= 10 && word.text[separator == ':' ? 2 : 4] == separator &&
             is_all_of(word.text, "0123456789.:-");
    });
  }
  // -F +misc. A name could be such a word too, but not after a number.
  std::string_view before = text;
  if (take_last_word(before,
                     [](const Word& word) {
                       return word.text.size() <= 3 && is_all_of(word.text, "KUHGgMESp");
                     }) &&
      is_all_of(last_word_of(before).text, "0123456789[]/-")) {
    text = before;
  }
  take_last_word(text, [&](const Word& word) {
    if (!word.text.starts_with('[') || !word.text.ends_with(']')) return false;
    head.cpu = parse_integer<int32_t>(word.text.substr(1, word.text.size() - 2));
    return head.cpu.has_value();
  });
  take_last_word(text, [&](Word word) {
    const bool has_pid = word.text.find('/') != std::string_view::npos;
    const auto pid = has_pid ? parse_integer<int32_t>(take_until(word.text, '/')) : std::nullopt;
    head.tid = has_pid == pid.has_value() ? parse_integer<int32_t>(word.text) : std::nullopt;
    if (head.tid) head.pid = pid;
    return head.tid.has_value();
  });
  head.task_name = trim(text);
}

// What follows the time.
void read_event(std::string_view rest, ScriptHead& head) {
  head.rest = rest;
  Word word = take_first_word(rest);
  if (is_all_of(word.text, kDecimalDigits)) {
    const Word number = std::exchange(word, take_first_word(rest));
    if (is_address(number) && !word.text.ends_with(':')) return;
    head.period = parse_integer<uint64_t>(number.text);
    head.rest.remove_prefix(number.width);
  }
  if (word.text.ends_with(':') && !word.text.starts_with("PERF_RECORD_")) {
    head.event_name = word.text.substr(0, word.text.size() - 1);
    head.rest = rest;
  }
}

}  // namespace

ScriptHead parse_script_head(std::string_view line) {
  constexpr size_t kLastEventColumn = 256;
  ScriptHead head;
  std::string_view rest = line;
  std::string_view previous;
  // Failing a better one, the last word that ends in a colon is the event.
  std::string_view task = line;
  while (!rest.empty() && line.size() - rest.size() < kLastEventColumn) {
    const std::string_view before = line.substr(0, line.size() - rest.size());
    const Word word = take_first_word(rest);
    if (word.text.ends_with(':')) {
      if ((head.time_ns = parse_script_time_ns(word.text))) {
        head = {.time_ns = head.time_ns, .is_certain = true};
        read_task(before, head);
        read_event(rest, head);
        return head;
      }
      task = before;
      head.event_name = word.text.substr(0, word.text.size() - 1);
      head.rest = rest;
      head.is_certain =
          is_all_of(previous, "0123456789[]/-") && !is_all_of(head.event_name, kDecimalDigits);
      if (head.is_certain) break;
    } else if (is_address(word)) {
      if (head.event_name.empty()) {
        std::tie(task, head.rest) = std::pair(before, line.substr(before.size()));
      }
      break;
    }
    previous = word.text;
  }
  read_task(task, head);
  return head;
}

// With -F +addr, the address of the data and its symbol come first.
std::string_view instruction_in(std::string_view rest) {
  std::string_view instruction;
  while (!rest.empty()) {
    const std::string_view from_here = rest;
    if (is_address(take_first_word(rest))) instruction = from_here;
  }
  return instruction.substr(0, std::min(instruction.find(" ilen: "), instruction.find(" insn: ")));
}

std::optional<ScriptFrame> parse_script_frame(std::string_view line) {
  const std::string_view word = take_first_word(line).text;
  const std::optional<uint64_t> address = parse_integer<uint64_t>(word, 16);
  if (!address) return std::nullopt;
  ScriptFrame frame{*address};
  if (line.ends_with(' ')) line = line.substr(0, line.find_last_not_of(' ') + 1);
  if (const size_t open = start_of_last_group(line); open != std::string_view::npos) {
    const std::string_view path = line.substr(open + 1, line.size() - open - 2);
    frame.is_inlined = path == "inlined";
    // Without the file, a symbol may end in its parameters.
    if (frame.is_inlined || path.starts_with('[') || contains(path, "/") || contains(path, ".so") ||
        path == "unknown" || contains(line.substr(0, open), "+0x")) {
      frame.path = path.substr(0, path.rfind("+0x"));
      line = line.substr(0, open);
    }
  }
  if (frame.is_inlined || frame.path == "[unknown]" || frame.path == "unknown") frame.path = {};
  line = trim(line);
  if (const size_t plus = line.rfind("+0x");
      plus != std::string_view::npos && is_all_of(line.substr(plus + 3), kHexDigits)) {
    line = line.substr(0, plus);
  }
  if (line != "[unknown]") frame.symbol = line.substr(0, line.find("@@"));
  return frame;
}

// "  file.c:12", or "  libc.so.6[27249]" where there is none.
std::optional<ScriptSourceLine> parse_script_source_line(std::string_view line) {
  if (!line.starts_with("  ") || line.starts_with("   ")) return std::nullopt;
  ScriptSourceLine source{.is_inlined = line.ends_with(kInlinedMark)};
  line = trim(line.substr(0, line.size() - (source.is_inlined ? kInlinedMark.size() : 0)));
  if (const std::optional<uint32_t> number = take_last_number(line)) {
    source.line = *number;
    if (line != "??") source.file = line;
    return source;
  }
  const bool is_address_alone = line.ends_with(']') && !contains(line, " ");
  return is_address_alone || source.is_inlined ? std::optional(source) : std::nullopt;
}

}  // namespace sonde
