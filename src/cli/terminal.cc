#include "cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>

#include "base/blocked_signals.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/output_file.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

// A closed stderr must not kill sonde, whose exit status is the program's. SIGPIPE is blocked,
// since ignoring it would be inherited.
void write_to_stderr(std::string_view text) {
  const BlockedSignals broken_pipe(SIGPIPE);
  if (!write_fully(STDERR_FILENO, text)) broken_pipe.discard_pending();
}

bool is_capable_terminal(int fd) { return isatty(fd) && environment_value("TERM") != "dumb"; }

class Terminal final : public Observer {
 public:
  void print(std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(shows_progress_, false)) write_to_stderr(kEraseLine);
    write_to_stderr(text);
  }

  void on_note(std::string_view sentence) override { print_note(sentence); }
  void on_command_error(std::string_view line) override { print(printable(line) + "\n"); }
  void on_progress_end() override { print(""); }
  void on_progress(std::string_view activity, uint64_t done_bytes, uint64_t total_bytes) override {
    constexpr int64_t kRedrawNs = 50 * kNsPerMs;
    constexpr uint64_t kBarWidth = 24;
    const std::lock_guard lock(mutex_);
    const int64_t now_ns = monotonic_now_ns();
    if ((done_bytes != 0 && now_ns - progress_shown_at_ns_ < kRedrawNs) ||
        !is_capable_terminal(STDERR_FILENO)) {
      return;
    }
    std::string text = printable(activity.substr(0, 40));
    if (total_bytes != 0) {
      const uint64_t percent = std::min<uint64_t>(done_bytes * 100 / total_bytes, 100);
      text += fmt::format(" [{:<{}}] {}%", std::string(percent * kBarWidth / 100, '='), kBarWidth,
                          percent);
    } else if (done_bytes != 0) {
      text += fmt::format(" {} MB", done_bytes / 1'000'000);
    }
    write_to_stderr(std::string(kEraseLine) + text);
    shows_progress_ = true;
    progress_shown_at_ns_ = now_ns;
  }

 private:
  std::mutex mutex_;
  bool shows_progress_ = false;
  int64_t progress_shown_at_ns_ = 0;
};

Terminal the_terminal;

}  // namespace

TextStyle text_style_for(int fd) {
  TextStyle style{.has_color = is_capable_terminal(fd) && environment_value("NO_COLOR").empty()};
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) {
    size.ws_col = parse_integer<uint16_t>(environment_value("COLUMNS")).value_or(120);
  }
  style.width = std::max<size_t>(size.ws_col, 60);
  style.wraps = isatty(fd) != 0;
  return style;
}

void print_to_stderr(std::string_view text) { the_terminal.print(text); }

void print_note(std::string_view sentence) {
  print_to_stderr(fmt::format("sonde: {}\n", printable(sentence)));
}

void print_notes(const Diagnostics& diagnostics) {
  for (const Note& note : diagnostics.notes()) print_note(note.text);
}

Observer& terminal() { return the_terminal; }

void print_to_stdout(std::string_view text) {
  terminal().on_progress_end();
  OutputFile out("-");
  out.write(text);
  out.commit();
}

}  // namespace sonde
