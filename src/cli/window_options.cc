#include "cli/window_options.h"

#include <cstdlib>

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/option_values.h"

namespace sonde {
namespace {

constexpr const char* kCredentialsVariable = "SONDE_PUSH_CREDENTIALS";

SaveCondition parse_condition(std::string_view text) {
  const std::vector<std::string> figures = {"span", "turn", "wait", "rss"};
  if (!contains(text, ">")) {
    fail(
        "\"{}\" is no condition such as 'turn>50ms' or 'rss>2GB'. Quote it, or the shell takes the "
        "> for itself",
        printable(text));
  }
  SaveCondition condition{.text = std::string(trim(text))};
  condition.figure =
      static_cast<SaveCondition::Figure>(parse_choice(trim(take_until(text, '>')), figures));
  std::string limit(text);
  std::erase(limit, ' ');
  if (condition.figure == SaveCondition::Figure::kRss) {
    condition.limit = static_cast<int64_t>(parse_size_bytes(limit, "1K", "1024T"));
  } else if (!limit.empty() && limit.find_first_not_of("0123456789.") == std::string::npos) {
    fail("\"{0}\" needs a unit, as in {0}ms", limit);
  } else {
    condition.limit = parse_duration_ns(limit, false);
    if (condition.limit > 1800 * kNsPerSecond) fail("\"{}\" is more than 30 minutes", limit);
  }
  return condition;
}

std::string read_credentials(const std::string& path) {
  const std::optional<std::string> text = read_file(path);
  if (!text) fail("cannot read {}: {}", path, errno_text());
  return *text;
}

}  // namespace

int64_t parse_window_ns(std::string_view text) {
  const int64_t length_ns = parse_duration_ns(text, false);
  if (length_ns < 100 * kNsPerMs || length_ns > 3600 * kNsPerSecond) {
    fail("\"{}\" is not a time from 0.1 s to an hour", text);
  }
  return length_ns / kNsPerMs * kNsPerMs;
}

void declare_window_options(VerbParser& parser, WindowOptions& options) {
  parser.value("--keep-last", "SECONDS", "Keep only the last seconds, always in the output",
               [&](const std::string& text) { options.keep_last_ns = parse_window_ns(text); });
  parser.value("--save-when", "CONDITION", "Save those at 'turn>50ms', span, wait, 'rss>2GB'",
               [&](const std::string& text) {
                 for (std::string_view rest = text; !rest.empty() || options.conditions.empty();) {
                   options.conditions.push_back(parse_condition(take_until(rest, ',')));
                 }
               });
  parser.value("--every", "SECONDS", "Write a profile for each such window",
               [&](const std::string& text) { options.every_ns = parse_window_ns(text); });
  parser.rare_options();
  parser.value("--keep", "N", "Delete all but the newest N windows, or events",
               [&](const std::string& text) { options.most_files = parse_count(text, 0); });
  parser.value("--push", "URL", "Send each window to Pyroscope",
               [&](const std::string& text) { options.push.set_url(text); });
  parser.value("--label", "NAME=VALUE", "For --push, such as service_name=shop",
               [&](const std::string& text) { options.push.add_label(text); });
  parser.value("--tenant", "ID", "For --push to a store with several",
               [&](const std::string& text) { options.push.set_tenant(text); });
  parser.value(
      "--push-credentials", "FILE",
      "Holds USER:PASSWORD or a token, as else does\n$SONDE_PUSH_CREDENTIALS",
      [&](const std::string& path) { options.push.set_credentials(read_credentials(path)); });
}

void complete_window_options(const VerbParser& parser, RecordOptions& options) {
  constexpr int64_t kUsualPushedNs = 10 * kNsPerSecond;
  constexpr int64_t kLongestPushedNs = 1800 * kNsPerSecond;
  WindowOptions& windows = options.windows;
  if (windows.push.has_url()) {
    windows.every_ns = windows.every_ns.value_or(kUsualPushedNs);
    if (windows.every_ns > kLongestPushedNs) {
      parser.fail_usage("--push takes windows of up to 30 minutes: the store refuses old ones");
    }
    const std::string_view credentials = environment_value(kCredentialsVariable);
    if (!credentials.empty() && !parser.was_given("--push-credentials")) {
      windows.push.set_credentials(credentials);
    }
    unsetenv(kCredentialsVariable);  // the program is not to inherit them
  } else if (parser.was_given("--label") || parser.was_given("--tenant") ||
             parser.was_given("--push-credentials") || windows.most_files == 0) {
    parser.fail_usage("--label, --tenant, --push-credentials and --keep 0 need --push");
  }
  if (windows.most_files && !windows.every_ns && windows.conditions.empty()) {
    parser.fail_usage("--keep needs --every or --save-when");
  }
  if (windows.kept_ns() < windows.least_kept_ns()) {
    parser.fail_usage("--keep-last must be at least twice as long as a time in --save-when");
  }
  if (!windows.are_wanted()) return;
  if (options.iteration_count != 1 || options.making.ingest.per_cpu_threads) {
    parser.fail_usage(
        "a recording in windows takes neither --iteration-count nor --per-cpu-threads");
  }
  if (!OutputFile::is_replaced_whole(options.making.output_path)) {
    parser.fail_usage("a recording in windows needs a file as its --output");
  }
  options.sampling.is_left_on = true;
  // The kernel gives the counts of faults only for a whole recording.
  options.sampling.skips_fault_counts = true;
}

}  // namespace sonde
