#pragma once

#include "analysis/diff.h"
#include "analysis/metrics.h"

// Limits on a figure, and on its change, as gungraun has them for DHAT.

namespace sonde {

struct Limit {
  enum class Kind : uint8_t {
    kHard,    // on the figure
    kSoft,    // on its change, as a percentage
    kGrowth,  // on its change, as an amount
  };

  std::string metric;    // by its main name
  std::string function;  // under which it is measured; empty for all
  double bound = 0;      // a percentage if it is soft, and else in the metric's unit
  Kind kind = Kind::kHard;
  bool is_of_group = false;  // as of @all: skipped where the metric was not recorded
  bool has_unit = false;     // the user wrote one

  bool needs_baseline() const { return kind != Kind::kHard; }
};

struct Verdict {
  // Undecided is measured past the limit, but not beyond chance.
  enum class Result : uint8_t { kPassed, kUndecided, kFailed };
  // What `change` compares. The usual runs are those that are not far slower than the rest.
  enum class Basis : uint8_t { kMean, kUsualRuns, kMedian, kHighest };

  Limit limit;
  Unit unit = Unit::kCount;
  Change change;
  Result result = Result::kPassed;
  Basis basis = Basis::kMean;
  bool is_settled = true;                 // more runs would hardly change the result
  int64_t run_count = 1;                  // of the side that has fewer
  std::optional<int64_t> runs_to_decide;  // an estimate; none if no likely number would do
  bool is_of_unrecorded_runs = false;
  bool function_is_gone = false;
  std::string_view counted;  // what a count is of, if the metric's name does not say
};

// Of the largest process, in any run. 0 if it is not known.
int64_t peak_rss_bytes(const Profile& profile);

// Throws if a limit is on something that was not recorded. Unless `gone_counts_as_zero`, a limit on
// a function that AFTER lacks is undecided, since the function may have been renamed.
std::vector<Verdict> check_limits(const Sides& sides, const std::vector<Limit>& limits,
                                  bool gone_counts_as_zero = false);

}  // namespace sonde
