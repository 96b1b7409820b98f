#include "import/folded_reader.h"

#include <algorithm>
#include <cmath>

#include "analysis/selection.h"
#include "base/error.h"
#include "base/text.h"
#include "import/code_builder.h"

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

// awk and Python print small and large numbers as "1.5e-05".
bool is_numeral(std::string_view word) {
  const size_t exponent = word.find_first_of("eE");
  return is_all_of(word.substr(0, exponent), "0123456789.,") &&
         (exponent == std::string_view::npos ||
          is_all_of(word.substr(exponent + 1), "+-0123456789"));
}

struct FoldedCount {
  uint64_t whole = 0;
  uint64_t millionths = 0;  // less than a million

  FoldedCount& operator+=(const FoldedCount& other) {
    millionths += other.millionths;
    whole += other.whole + millionths / kMillion;
    millionths %= kMillion;
    return *this;
  }
};

// Adds to `total`.
FoldedCount parse_folded_count(std::string_view word, FoldedCount& total) {
  constexpr size_t kLongestShown = 40;
  FoldedCount count{parse_integer<uint64_t>(word).value_or(UINT64_MAX)};
  if (!is_all_of(word, "0123456789")) {
    double number = 0;
    const char* end = word.data() + word.size();
    const std::from_chars_result result = std::from_chars(word.data(), end, number);
    if (!is_numeral(word) || result.ptr != end || result.ec != std::errc()) {
      fail("ends in \"{}\", and not in a count; a folded line is \"outer;inner 123\"{}",
           word.substr(word.size() - std::min(word.size(), kLongestShown)),
           contains(word, ",") && is_numeral(word) ? ", with a decimal point and no commas" : "");
    }
    count = {static_cast<uint64_t>(std::min(number, 1e19))};
    count += {0, static_cast<uint64_t>(std::llround((number - std::floor(number)) * kMillion))};
  }
  if (count.whole >= kLargestTotalWeight + 1 - total.whole) {
    fail("takes the total past the limit of 2^59");
  }
  total += count;
  return count;
}

bool is_folded_comment(std::string_view line) {
  return (line == "#" || line.starts_with("# ")) && !contains(line, ";");
}

bool has_two_counts(std::string_view text) {
  const FoldedLine line = split_folded_line(text);
  const FoldedLine rest = split_folded_line(line.stack);
  return is_numeral(line.count) && !rest.stack.empty() && is_numeral(rest.count);
}

// The suffixes of scripts that fold perf's output.
Category category_by_suffix(std::string_view name) {
  if (name.ends_with("_[k]")) return Category::kKernel;
  if (name.ends_with("_[j]")) return Category::kJit;
  return name == kTruncatedName || name == kElidedName ? Category::kOther : Category::kUser;
}

class FoldedReader {
 public:
  Profile read(std::string_view text, FoldedColumn column) {
    is_differential_ = is_differential(text);
    reads_before_ = column == FoldedColumn::kBefore;
    text = without_cut_line(text);
    for_each_line(text, [&](std::string_view line) {
      try {
        if (!is_folded_comment(line)) add_line(line);
      } catch (const Error& error) {
        fail("line {} {}", std::count(text.data(), line.data(), '\n') + 1, error.what());
      }
    });
    add_samples(profile_.threads[add_only_thread(profile_, "folded stacks")]);
    if (is_differential_ && column == FoldedColumn::kLast) {
      profile_.diagnostics.note(fmt::format(
          "Every line ends in two numbers, as in a differential folded file. These are the counts "
          "after the change. Those before it, {} in all, are left out; `sonde diff` compares the "
          "two.",
          totals_[0].whole));
    }
    return std::move(profile_);
  }

 private:
  // Beside counts too large for millionths, the fractions do not matter.
  void add_samples(Thread& thread) {
    const bool has_fractions =
        std::ranges::any_of(counts_, &FoldedCount::millionths) &&
        std::max(totals_[0].whole, totals_[1].whole) < kLargestTotalWeight / kMillion;
    const EventId event = profile_.events.add(
        {.name = std::string(kFoldedEventName),
         .sum = has_fractions ? SampledEvent::Sum::kMillionths : SampledEvent::Sum::kSamples});
    for (size_t row = 0; row < counts_.size(); ++row) {
      const auto [whole, millionths] = counts_[row];
      const uint64_t period =
          has_fractions ? whole * kMillion + millionths : whole + millionths * 2 / kMillion;
      const StackId stack = row == 0 ? StackId() : StackId(row - 1);
      if (period != 0) thread.samples.push_back({.period = period, .stack = stack, .event = event});
    }
  }

  // Only the missing line end shows that a file was cut short, and some writers leave that out.
  std::string_view without_cut_line(std::string_view text) {
    const std::string_view whole_lines = text.substr(0, text.rfind('\n') + 1);
    const std::string_view last = trim(text.substr(whole_lines.size()));
    if (last.empty() || is_folded_comment(last) || contains(last, "\r")) return text;
    const bool has_counts =
        is_differential_ ? has_two_counts(last) : is_numeral(split_folded_line(last).count);
    if (has_counts || whole_lines.empty()) {
      profile_.diagnostics.note(
          "Warning: the last line has no line end. If the file was cut short, that line's count is "
          "too low, and other stacks are missing.");
      return text;
    }
    profile_.diagnostics.note(
        "Warning: the file is cut short in the middle of a line. The lines before it are here.",
        BlindSpot::kUnfinished);
    return whole_lines;
  }

  void add_line(std::string_view text) {
    if (contains(text, "\r")) fail("has a carriage return inside it; lines must end in LF or CRLF");
    FoldedLine line = split_folded_line(text);
    FoldedCount count = parse_folded_count(line.count, totals_[1]);
    if (is_differential_) {
      line = split_folded_line(line.stack);
      const FoldedCount before = parse_folded_count(line.count, totals_[0]);
      if (reads_before_) count = before;
    }
    if (count.whole == 0 && count.millionths == 0) return;
    StackId stack;
    for (std::string_view names = line.stack; !names.empty();) {
      const std::string_view name = trim(take_until(names, ';'));
      if (!name.empty()) stack = index_.intern(stack, frame_named(name));
    }
    counts_.resize(profile_.stacks.size() + 1);
    counts_[stack ? stack.index() + 1 : 0] += count;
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

  Profile profile_ = make_imported_profile();
  StackIndex index_{profile_.stacks};
  std::vector<FoldedCount> counts_;    // the first is for no stack
  std::array<FoldedCount, 2> totals_;  // before, and after
  bool is_differential_ = false;
  bool reads_before_ = false;
};

}  // namespace

// Without any ";", names such as "worker 1" are likelier than two counts.
bool is_differential(std::string_view text) {
  bool has_callers = false;
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_last = !contains(rest, "\n");  // and so may be cut short
    const std::string_view line = trim(take_until(rest, '\n'));
    if (line.empty() || is_folded_comment(line) || (is_last && has_callers)) continue;
    if (!has_two_counts(line)) return false;
    has_callers |= contains(line, ";");
  }
  return has_callers;
}

// One good line is enough, so the reader can report a bad first line.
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

Profile read_folded(std::string_view text, FoldedColumn column) {
  return FoldedReader().read(text, column);
}

}  // namespace sonde
