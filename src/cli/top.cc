#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "cli/window_options.h"
#include "report/summary.h"
#include "session/live_recording.h"

namespace sonde {
namespace {

// On a terminal each view replaces the one before. Elsewhere they follow each other.
void show_last_seconds(const Profile& profile) {
  constexpr size_t kUsualRows = 40;
  winsize size{};
  const bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
  const size_t row_count = size.ws_row != 0 ? size.ws_row : kUsualRows;
  TextPage page(text_style_for(STDOUT_FILENO));
  add_live_view(profile, std::max<size_t>(row_count / 2, 8) - 5, page);
  if (!is_terminal) return print_to_stdout(page.text() + "\n");
  std::string screen = "\033[H";
  std::string_view rest = page.text();
  for (size_t row = 1; row < row_count && !rest.empty(); ++row) {
    screen += fmt::format("{}\033[K\n", take_until(rest, '\n'));
  }
  print_to_stdout(screen + "\033[0m\033[J");
}

// A line of progress would be drawn into the view.
class NotesOnly final : public Observer {
 public:
  void on_note(std::string_view sentence) override { print_note(sentence); }
};

}  // namespace

int run_top(const std::vector<std::string>& arguments) {
  VerbParser parser("top",
                    "Usage: sonde top [OPTIONS] -p PID | -a\n"
                    "       sonde top [OPTIONS] [VAR=value...] [--] COMMAND...\n\n"
                    "Shows the functions and waits of the last seconds, anew each second.",
                    "  sonde top -p 1234\n"
                    "  sonde top -p 1234 --last 30\n"
                    "  sonde top ./server --port 8080\n");
  RecordOptions options;
  options.making.output_path = "/dev/null";
  options.sampling.skips_fault_counts = true;
  options.windows = {.keep_last_ns = 5 * kNsPerSecond, .show = show_last_seconds};
  parser.section("What to record");
  declare_target_options(parser, options);
  declare_duration_option(parser, options);
  parser.value("--last", "SECONDS", "How much to add up (default 5)", [&](const std::string& text) {
    options.windows.keep_last_ns = parse_window_ns(text);
  });
  declare_sampler_options(parser, options);
  declare_symbol_options(parser, options.making.symbols);
  take_command(parser.parse(arguments, true), options.command);
  check_target(parser, options);
  NotesOnly observer;
  LiveRecording recording(options, observer);
  recording.record_windows(options);
  show_last_seconds(recording.profile());
  return recording.see_program_out().status;
}

}  // namespace sonde
