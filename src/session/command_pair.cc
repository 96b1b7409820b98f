#include "session/command_pair.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include "base/text.h"
#include "ingest/command_tracker.h"
#include "os/installation.h"
#include "session/profile_input.h"
#include "session/symbol_places.h"

namespace sonde {
namespace {

constexpr std::array<std::string_view, 2> kSideNames = {"BEFORE", "AFTER"};
constexpr std::string_view kShellPath = "/bin/sh";

// Like make, runs a plain command without a shell, which would only add to the figures.
std::vector<std::string> words_of_command(const std::string& text) {
  std::vector<std::string> words;
  for (std::string_view rest = trim(text); !rest.empty();) words.emplace_back(take_word(rest));
  const bool is_plain = text.find_first_of("|&;<>()$`\\\"'*?[]{}#~!\n\r") == std::string::npos &&
                        !is_environment_setting(words[0]) &&
                        !find_program(words[0], environment_value("PATH")).empty();
  return is_plain ? words : std::vector<std::string>{std::string(kShellPath), "-c", text};
}

void add_reading_options(const ReadingOptions& reading, std::vector<std::string>& words) {
  const auto add_each = [&](std::string_view name, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty()) words.push_back(fmt::format("{}={}", name, value));
    }
  };
  const SymbolOptions& symbols = reading.symbols;
  add_each("--symbol-dir", symbols.directories);
  add_each("--breakpad-symbol-dir", symbols.breakpad_directories);
  add_each("--breakpad-symbol-server", symbols.breakpad_servers);
  add_each("--breakpad-symbol-cache", {symbols.breakpad_cache});
  if (symbols.use_debuginfod) words.emplace_back("--debuginfod");
  if (reading.ingest.kept_arguments == KeptArguments::kNone) words.emplace_back("--no-args");
  if (reading.ingest.kept_arguments == KeptArguments::kAll) words.emplace_back("--include-args=0");
}

}  // namespace

CommandPair::CommandPair(const DiffOptions& options, Observer& observer)
    : options_(options), observer_(observer) {
  constexpr size_t kLongestLabel = 40;
  bool labels_tell = true;
  for (size_t side = 0; side < 2; ++side) {
    words_[side] = words_of_command(options.operands[side]);
    labels_[side] = printable(absl::StrJoin(
        launched_command_to_save(words_[side], options.reading.ingest.kept_arguments), " "));
    labels_tell &= words_[side][0] != kShellPath && labels_[side].size() <= kLongestLabel;
  }
  if (!labels_tell || labels_[0] == labels_[1]) std::ranges::copy(kSideNames, labels_.begin());
}

// The sides take turns to go first, so that a steady drift favours neither.
std::array<size_t, 2> CommandPair::next_order() {
  std::swap(last_order_[0], last_order_[1]);
  return last_order_;
}

void CommandPair::throw_if_interrupted() {
  if (const int signal = runner_.ending_signal()) throw Interrupted{signal};
}

QuietRunner::Run CommandPair::run(std::vector<std::string> words) {
  throw_if_interrupted();
  const QuietRunner::Run result = runner_.run(std::move(words));
  throw_if_interrupted();
  return result;
}

void CommandPair::report_last_errors() const {
  for (const std::string& line : runner_.last_errors()) observer_.on_command_error(line);
}

// A program that dies early uses little time and memory, and would pass every limit.
void CommandPair::check_status(size_t side, const Outcome& outcome) const {
  const int status = outcome.shell_status();
  const bool never_ran = status == kNotFoundStatus || status == kNotRunnableStatus;
  if (status == 0 || (options_.ignore_exit_code && !never_ran)) return;
  report_last_errors();
  if (never_ran) {
    throw LaunchError(fmt::format("the {} command {}", kSideNames[side],
                                  status == kNotFoundStatus ? "was not found" : "could not be run"),
                      status);
  }
  fail("the {} command ended with status {}; --ignore-exit-code compares the two anyway",
       kSideNames[side], status);
}

std::array<QuietRunner::Run, 2> CommandPair::time_round() {
  std::array<QuietRunner::Run, 2> runs;
  for (const size_t side : next_order()) {
    runs[side] = run(words_[side]);
    check_status(side, runs[side].outcome);
  }
  return runs;
}

// Starts another sonde, so that each run begins with the same limits, memory and signals.
Profile CommandPair::record(size_t side, const std::vector<std::string>& verb) {
  const std::string path = directory_.path() + "/run.json";
  unlink(path.c_str());
  std::vector<std::string> words{own_program_path()};
  words.insert(words.end(), verb.begin(), verb.end());
  add_reading_options(options_.reading, words);
  words.insert(words.end(), {"-s", "-o", absl::StrReplaceAll(path, {{"%", "%%"}}), "--"});
  words.insert(words.end(), words_[side].begin(), words_[side].end());
  run(std::move(words));
  Profile profile;
  if (access(path.c_str(), F_OK) == 0) {
    profile = ProfileInput(path, observer_)
                  .read(make_file_finder({}, observer_), options_.reading.ingest);
  }
  if (!profile.recording.outcome || profile.recording.runs.size() != 1) {
    report_last_errors();
    fail("`sonde {}` could not record the {} command", verb[0], kSideNames[side]);
  }
  check_status(side, *profile.recording.outcome);
  return profile;
}

std::array<Profile, 2> CommandPair::record_round(const std::vector<std::string>& verb) {
  std::array<Profile, 2> profiles;
  for (const size_t side : next_order()) profiles[side] = record(side, verb);
  return profiles;
}

}  // namespace sonde
