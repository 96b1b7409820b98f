#pragma once

#include "model/profile.h"

// A busy server switches a million times a second, which is too much to keep span by span.
//
// A *cycle* is a thread's run and the wait after it, with its wake-up. Within a slice of time, the
// cycles that are alike become one, whose rows have the sums of their lengths and their number.
// Alike are those with the same CPU, states, stacks and waker, and waits whose lengths are within a
// factor of two. So totals, counts and histograms stay exact, and only the order in a slice is
// lost.
//
// These stay whole: long spans, the longest wait of each kind and stack, and short windows of time
// that are the same for all threads. The windows are a sample in which lock blame still works.

namespace sonde {

struct FoldingRule {
  int level = 0;        // one window in 2^level stays whole, so 0 folds nothing
  int slice_level = 0;  // a slice is as long as 2^slice_level windows
  int64_t longest_short_ns = 0;
};

// Folds all threads' sealed spans, with an ever stricter rule, until there are no more than
// `wanted_count`, or the rule has `most_level` and its slices reach from window to window. Any
// folding gets a note.
void fold_spans_until(Profile& profile, size_t wanted_count, int most_level, FoldingRule& rule);

size_t count_spans(const Profile& profile);

// The length that only `count` of these exceed, or 0 if there are no more than that.
int64_t length_exceeded_by(std::vector<int64_t> lengths_ns, size_t count);

// Keeps the spans of a live recording within a number that grows slowly with time, and then stops.
class SpanBudget {
 public:
  static constexpr size_t kUsualCount = size_t{1} << 19;

  explicit SpanBudget(size_t initial_count = kUsualCount) : initial_count_(initial_count) {}

  // Call as each segment is sealed. True if it had to fold earlier segments again.
  bool apply(Profile& profile);

 private:
  size_t initial_count_;
  size_t least_count_ = 0;  // for when folding cannot reach the budget
  FoldingRule rule_;
  std::vector<size_t> sealed_counts_;  // by thread
};

}  // namespace sonde
