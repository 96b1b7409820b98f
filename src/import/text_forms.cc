#include "import/text_forms.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <iconv.h>

#include <algorithm>

#include "analysis/call_sites.h"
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

void undo_byte_order_mark(InputFile& input) {
  if (input.peek(3) == "\xef\xbb\xbf") {
    input.skip(3);
  } else if (input.peek(2) == "\xff\xfe" || input.peek(2) == "\xfe\xff") {
    input.put_back(utf8_from_utf16(input.read_rest(), input.name()));
  }
}

// "$ ", "user@host:~/src$ ", "[user@host src]# ", "(venv) user@host % " or "PS C:\\Users> "
bool starts_with_prompt(std::string_view line) {
  if (starts_with_any(line, {"$ ", "% ", "> ", "❯ ", "➜ "})) return true;
  if (line.starts_with("PS ")) return contains(line, "> ");
  const std::string_view prompt =
      line.substr(0, std::min({line.find("$ "), line.find("# "), line.find("% ")}));
  return prompt.size() < line.size() && !contains(prompt, ";") && !prompt.starts_with(' ') &&
         ((contains(prompt, "@") && std::ranges::count(prompt, ' ') <= 3) ||
          starts_with_any(prompt, {"bash-", "sh-", "~", "/"}));
}

void skip_terminal_lines(InputFile& input, Diagnostics& diagnostics) {
  const std::string_view start = input.peek(64 * kKiB);
  if (is_binary(start)) return;
  size_t size = 0;
  for (std::string_view rest = start; contains(rest, "\n");) {
    const std::string_view line = take_until(rest, '\n');
    if (!trim(line).empty() && !is_terminal_line(line)) break;
    note_terminal_line(line, diagnostics);
    size = start.size() - rest.size();
  }
  input.skip(size);
}

// systrace puts the kernel's text into a script of its viewer's page. Its first versions made it a
// string of JavaScript.
void unwrap_systrace(InputFile& input) {
  const std::string start = absl::AsciiStrToLower(std::string(trim(input.peek(64))));
  if (!start.starts_with("<!doctype html") && !start.starts_with("<html")) return;
  const std::string page = input.read_rest();
  for (size_t at = 0; (at = page.find("# tracer: ", at + 1)) != std::string::npos;) {
    if (page[at - 1] != '\n' && page[at - 1] != ' ') continue;  // the viewer's code has it too
    std::string_view text = std::string_view(page).substr(at, page.find("</script>", at) - at);
    if (!contains(text.substr(0, 32), "\\n\\")) {
      return input.put_back(std::string(text.substr(0, text.rfind('\n') + 1)));
    }
    text = text.substr(0, text.rfind("\\n"));
    return input.put_back(absl::StrReplaceAll(std::string(text), {{"\\n\\", ""}}) + "\n");
  }
  fail("{} is not a profile but a web page; give sonde the file that it was made from",
       input.name());
}

}  // namespace

// A folded stack could start with any of these, but has a semicolon and a count.
bool is_terminal_line(std::string_view line) {
  const bool ends_in_count = is_all_of(trim(line.substr(line.rfind(' ') + 1)), "0123456789.");
  if (starts_with_prompt(line)) return !(ends_in_count && contains(line, ";"));
  return !contains(line, ";") && !ends_in_count &&
         (starts_with_any(line, {"Warning:", "WARNING:", "[ perf record:", "Processed ",
                                 "Check IO/CPU overload", "Failed to open ", "Kernel address maps",
                                 "Check /proc/sys/kernel", "As no suitable kallsyms",
                                 "If some relocation was applied", "Samples in kernel ",
                                 "can't be resolved", "addr2line ", "BFD: ",
                                 "No kallsyms or vmlinux", "no symbols found in ", "perf: "}) ||
          contains(line, " out of order events recorded") ||
          contains(line, "continuing without symbols"));
}

void note_terminal_line(std::string_view line, Diagnostics& diagnostics) {
  if (!line.starts_with("Processed ") || !contains(line, " lost ")) return;
  diagnostics.note(fmt::format("Warning: perf lost events, so figures are too low. It said \"{}\"",
                               printable(trim(line).substr(0, 200))),
                   BlindSpot::kPart);
}

void undo_text_forms(InputFile& input, Diagnostics& diagnostics) {
  undo_byte_order_mark(input);
  skip_terminal_lines(input, diagnostics);
  unwrap_systrace(input);
}

}  // namespace sonde
