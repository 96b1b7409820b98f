#include "report/command_text.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "analysis/function_names.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kGap = "...";

bool is_source_file(std::string_view word) {
  const size_t dot = word.rfind('.');
  return dot != std::string_view::npos &&
         contains(
             " c cc cpp cxx C m mm cu S f f90 adb d go rs zig hs ml swift java kt scala cs py "
             "rb pl sh js ts proto tex ",
             " " + std::string(word.substr(dot + 1)) + " ");
}

// A compiler's list of dependencies, and its names for dumps, only look like source files.
bool names_side_file(std::string_view option, std::string_view word) {
  return option.starts_with("-dumpbase") || option == "-MT" || option == "-MQ" ||
         (option.starts_with("-M") && word.ends_with(".d"));
}

enum class Interest : uint8_t { kNone, kOption, kOperand, kFile, kSource };

Interest interest_of(std::span<const std::string> words, size_t at) {
  const std::string& word = words[at];
  if (word == kOmitted) return Interest::kNone;
  // A compiler's driver repeats the file's name, and passes temporary files.
  const bool is_repeated = std::ranges::any_of(
      words.first(at).last(std::min<size_t>(at, 64)),
      [&](const std::string& earlier) { return base_name(earlier) == base_name(word); });
  if (is_repeated || word.starts_with("/tmp/cc") || word.rfind('.') == 0) return Interest::kNone;
  if (at > 0 && names_side_file(words[at - 1], word)) return Interest::kNone;
  if (word.starts_with('-')) return Interest::kOption;
  if (is_source_file(word)) return Interest::kSource;
  if (at > 0 && words[at - 1] == "-o") return Interest::kFile;
  return Interest::kOperand;
}

std::string shorten_word(std::string_view word, size_t width) {
  if (word.size() <= width) return std::string(word);
  const bool is_path = contains(word, "/") && !contains(word, " ");
  if (is_path && base_name(word).size() + 4 <= width) return ".../" + std::string(base_name(word));
  return repair_utf8(cut_to_fit(is_path ? base_name(word) : word, width));
}

std::string shorten_arguments(std::span<const std::string> words, size_t width) {
  std::string whole = absl::StrJoin(words, " ");
  if (whole.size() <= width) return whole;
  // A build tool may give a shell the whole command as one word.
  std::vector<std::string> script;
  if (words.size() == 2 && words[0] == "-c") {
    for (std::string_view rest = trim(words[1]); !rest.empty();) {
      script.emplace_back(take_word(rest));
    }
    if (std::ranges::any_of(script, is_source_file)) words = script;
  }
  std::vector<Interest> interests;
  for (size_t at = 0; at < words.size(); ++at) interests.push_back(interest_of(words, at));
  const Interest best = std::ranges::max(interests);
  // A lone "x86_64-linux-gnu" beside the source file would only distract.
  const Interest least = best >= Interest::kFile ? best : std::min(best, Interest::kOperand);
  std::vector<std::string> kept;
  size_t room = width - std::min(width, 2 * (kGap.size() + 1));
  bool has_kept = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string word = has_kept ? words[at] : shorten_word(words[at], room);
    if (interests[at] >= least && (!has_kept || word.size() + kGap.size() + 2 <= room)) {
      room -= std::min(room, word.size() + (has_kept ? kGap.size() + 2 : 0));
      kept.push_back(word);
      has_kept = true;
    } else if (kept.empty() || !kept.back().ends_with(kGap)) {
      kept.emplace_back(kGap);
    }
  }
  return absl::StrJoin(kept, " ");
}

}  // namespace

std::string describe_command(const Job& job, size_t width) {
  if (!job.title.empty()) return shorten_word(job.title, width);
  std::string text = shorten_word(job.program, width);
  if (job.is_fork) return text + " (fork)";
  // A script's name follows the interpreter's.
  const std::span start = job.arguments.first(std::min<size_t>(job.arguments.size(), 3));
  const auto own = std::ranges::find(start, job.program, base_name);
  const size_t skipped = own != start.end() ? own - start.begin() + 1 : !start.empty();
  if (skipped < job.arguments.size()) {
    text += " " + shorten_arguments(job.arguments.subspan(skipped),
                                    std::max<size_t>(width - std::min(width, text.size() + 1), 20));
  }
  std::ranges::replace_if(
      text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return text;
}

}  // namespace sonde
