#include "import/folded_reader.h"

#include <algorithm>

#include "analysis/selection.h"
#include "base/error.h"
#include "base/text.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

struct FoldedLine {
  std::string_view stack;  // may be empty
  std::string_view count;
};

// Names may hold blanks, so the count is the last word.
FoldedLine split_folded_line(std::string_view line) {
  const size_t blank = line.find_last_of(" \t");
  if (blank == std::string_view::npos) return {{}, line};
  return {trim(line.substr(0, blank)), line.substr(blank + 1)};
}

bool is_numeral(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789.,") == std::string_view::npos;
}

bool is_folded_comment(std::string_view line) {
  return (line == "#" || line.starts_with("# ")) && !contains(line, ";");
}

bool has_two_counts(std::string_view text) {
  const FoldedLine line = split_folded_line(text);
  const FoldedLine rest = split_folded_line(line.stack);
  return is_numeral(line.count) && !rest.stack.empty() && is_numeral(rest.count);
}

// Lines of "STACK BEFORE AFTER". Without any ";", names such as "worker 1" are likelier.
bool is_differential(std::string_view text) {
  bool all_have_two = true;
  bool has_callers = false;
  for_each_line(text, [&](std::string_view line) {
    if (!all_have_two || is_folded_comment(line)) return;
    all_have_two = has_two_counts(line);
    has_callers |= contains(line, ";");
  });
  return all_have_two && has_callers;
}

// As the scripts that fold perf's output mark them.
Category category_by_suffix(std::string_view name) {
  if (name.ends_with("_[k]")) return Category::kKernel;
  if (name.ends_with("_[j]")) return Category::kJit;
  return name == kTruncatedName || name == kElidedName ? Category::kOther : Category::kUser;
}

class FoldedReader {
 public:
  Profile read(std::string_view text) {
    profile_.recording.loss_is_known = profile_.recording.truncation_is_known = false;
    profile_.recording.is_imported = true;
    const EventId event = profile_.events.add({std::string(kFoldedEventName)});
    text = without_cut_line(text);
    is_differential_ = is_differential(text);
    for_each_line(text, [&](std::string_view line) {
      try {
        if (!is_folded_comment(line)) add_line(line);
      } catch (const Error& error) {
        fail("line {} {}", std::count(text.data(), line.data(), '\n') + 1, error.what());
      }
    });
    Thread thread{.process = profile_.processes.add({.name = "folded stacks"}),
                  .name = "folded stacks",
                  .is_main = true};
    const auto add_sample = [&](StackId stack, uint64_t count) {
      if (count != 0) thread.samples.push_back({.period = count, .stack = stack, .event = event});
    };
    add_sample({}, stackless_count_);
    for (size_t i = 0; i < counts_.size(); ++i) add_sample(StackId(i), counts_[i]);
    profile_.threads.add(std::move(thread));
    if (is_differential_) {
      profile_.diagnostics.note(fmt::format(
          "Every line ends in two numbers, as in a differential folded file. These are the counts "
          "after the change. Those before it, {} in all, are left out.",
          total_before_));
    }
    return std::move(profile_);
  }

 private:
  // Only the missing line end shows that a file was cut short, and some writers leave that out.
  std::string_view without_cut_line(std::string_view text) {
    const std::string_view whole_lines = text.substr(0, text.rfind('\n') + 1);
    const std::string_view last = trim(text.substr(whole_lines.size()));
    if (last.empty() || is_folded_comment(last) || contains(last, "\r")) return text;
    const bool has_counts = is_differential(whole_lines)
                                ? has_two_counts(last)
                                : is_numeral(split_folded_line(last).count);
    if (has_counts || whole_lines.empty()) {
      profile_.diagnostics.note(
          "Warning: the last line has no line end. If the file was cut short, that line's count is "
          "too low, and other stacks are missing.");
      return text;
    }
    profile_.diagnostics.note(
        "Warning: the file is cut short in the middle of a line. The lines before it are here.");
    return whole_lines;
  }

  // Adds it to `total`.
  static uint64_t parse_folded_count(std::string_view word, uint64_t& total) {
    constexpr size_t kLongestShown = 40;
    // A script that adds up in floating point may print "12.0".
    const size_t point = word.size() - (word.ends_with(".0") ? 2 : 0);
    const std::string_view digits = word.substr(0, point);
    if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
      fail(
          "ends in \"{}\", and not in a count; a folded line is \"outer;inner 123\", with a whole "
          "number",
          word.substr(word.size() - std::min(word.size(), kLongestShown)));
    }
    const uint64_t count = parse_integer<uint64_t>(digits).value_or(UINT64_MAX);
    if (count > kLargestTotalWeight - total) fail("takes the total past the limit of 2^59");
    total += count;
    return count;
  }

  void add_line(std::string_view text) {
    if (contains(text, "\r")) fail("has a carriage return inside it; lines must end in LF or CRLF");
    FoldedLine line = split_folded_line(text);
    const uint64_t count = parse_folded_count(line.count, total_);
    if (is_differential_) {
      line = split_folded_line(line.stack);
      parse_folded_count(line.count, total_before_);
    }
    if (count == 0) return;
    StackId stack;
    for (std::string_view names = line.stack; !names.empty();) {
      const std::string_view name = trim(take_until(names, ';'));
      if (!name.empty()) stack = index_.intern(stack, frame_named(name));
    }
    counts_.resize(profile_.stacks.size());
    (stack ? counts_[stack.index()] : stackless_count_) += count;
  }

  // The three tables grow in step, so one index serves them all.
  FrameId frame_named(std::string_view name) {
    const StringId id = profile_.strings.intern(name);
    if (id.index() == profile_.frames.size()) {
      profile_.frames.add(
          {.function = profile_.functions.add({id}), .category = category_by_suffix(name)});
    }
    return FrameId(id.index());
  }

  Profile profile_;
  StackIndex index_{profile_.stacks};
  std::vector<uint64_t> counts_;  // by stack
  uint64_t stackless_count_ = 0;
  uint64_t total_ = 0;
  uint64_t total_before_ = 0;
  bool is_differential_ = false;
};

}  // namespace

// One good line is enough, so that a bad first line is reported as that.
bool looks_like_folded(InputFile& input) {
  constexpr size_t kLongestFirstLineBytes = 16 * kMiB;
  size_t size = 64 * kKiB;
  while (size < kLongestFirstLineBytes && input.peek(size).size() == size &&
         !contains(trim(input.peek(size)), "\n")) {
    size *= 4;
  }
  const std::string_view start = input.peek(size);
  bool is_first = true;
  bool has_stack = false;
  for_each_line(start, [&](std::string_view text) {
    if (is_folded_comment(text)) return;
    const FoldedLine line = split_folded_line(text);
    if (line.stack.empty() && is_numeral(line.count)) return;
    const bool may_be_bare = std::exchange(is_first, false);
    has_stack |= is_numeral(line.count) && (may_be_bare || contains(line.stack, ";"));
  });
  return has_stack && start.find('\0') == std::string_view::npos;
}

Profile read_folded(std::string_view text) { return FoldedReader().read(text); }

}  // namespace sonde
