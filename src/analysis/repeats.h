#pragma once

#include <functional>

#include "analysis/change.h"
#include "analysis/selection.h"
#include "base/clock.h"

namespace sonde {

inline constexpr NoiseModel kNoiseOfTime{.resolution = kNsPerMs, .drift = 0.02};

// The noise that a weight is known to have, even from one run.
NoiseModel noise_of(const Profile& profile, const Weight& weight);

// Whether each side's runs were made by themselves, or in pairs with the other side's.
enum class RunOrder : bool { kApart, kInTurn };

// A cold cache or a busy neighbour only ever makes a run slower. One such run would hide a real
// change, so up to one run in five is dropped, if it is far slower than all that stay.
double slowest_to_keep(std::vector<double> values);

// A figure's mean per run in each repeat. There is at least one repeat.
struct RunFigures {
  std::vector<double> values;
  NoiseModel noise;

  RunFigures without_far_slower() const;
};

// One run of the program, or a few in a row.
struct Repeat {
  Filter filter;  // selects these runs
  int64_t run_count = 1;
  std::optional<int64_t> cpu_ns;  // by the kernel's account, if that covers just what is chosen
  int64_t elapsed_ns = 0;
};

// One side of a comparison.
class Repeats {
 public:
  // `filter` has only functions that ran here. The others are `absent_functions`.
  Repeats(const Profile& profile, std::string file, const Filter& filter,
          std::vector<std::string> absent_functions, RunOrder order);

  const Profile& profile() const { return profile_; }
  const std::string& file() const { return file_; }
  int64_t run_count() const;
  RunOrder order() const { return order_; }
  const std::vector<std::string>& absent_functions() const { return absent_functions_; }
  // Whether the filter names only functions that never ran here.
  bool is_empty() const { return is_empty_; }
  bool is_filtered() const { return is_empty_ || !repeats_[0].filter.is_empty(); }
  bool is_under_functions() const { return !repeats_[0].filter.functions.empty(); }
  bool has_time_range() const { return repeats_[0].filter.has_time_range(); }
  bool has_cpu_account() const { return repeats_[0].cpu_ns.has_value(); }
  // The account lacks the processes that no parent waited for. True if there were none, or if the
  // samples show no time beyond the account.
  bool has_whole_cpu_account() const;

  // Nothing, if `is_empty`.
  Selection select(const Weight& weight, const Repeat& repeat) const;

  // `total_of` gives the sum over a repeat's runs.
  RunFigures figures(const NoiseModel& noise,
                     const std::function<int64_t(const Repeat&)>& total_of) const;

 private:
  const Profile& profile_;
  std::string file_;
  std::vector<std::string> absent_functions_;
  bool is_empty_;
  RunOrder order_;
  std::vector<Repeat> repeats_;
};

}  // namespace sonde
