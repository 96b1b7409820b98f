#pragma once

#include "session/command_pair.h"

namespace sonde {

// The rounds of `diff --run` under one verb, `record` or `heap`, and the limits that they decide.
class RunSeries {
 public:
  // At least this many rounds run under the profiler, to fill the table of what changed.
  static constexpr size_t kLeastRecordedRounds = 3;

  RunSeries(const DiffOptions& options, bool is_of_heap);

  // Whether a limit, or the weight to show, needs this verb.
  bool is_needed() const { return is_needed_; }
  bool is_of_heap() const { return is_of_heap_; }
  // The rounds that the limits would be judged by.
  size_t round_count() const { return std::max(recorded_count_, timings_[0].size()); }
  // As of the last `judge`.
  bool is_settled() const;

  // Once recordings have nothing more to add, short commands are only timed.
  void run_round(CommandPair& commands, bool are_short);
  // Needs a round. Throws if a limit cannot be checked.
  void judge(const CommandPair& commands);

  // These are from the last `judge`.
  const Sides& sides() const { return *sides_; }
  const std::vector<Verdict>& verdicts() const { return verdicts_; }

 private:
  void want(std::string_view metric_name);
  bool needs_only_timings() const;
  Verdict judge_timings(const Limit& limit) const;

  const DiffOptions& options_;
  bool is_of_heap_;
  bool is_needed_ = false;
  std::vector<std::string> verb_;
  std::vector<Limit> limits_;

  size_t recorded_count_ = 0;
  std::array<std::vector<Profile>, 2> recordings_;  // not yet joined
  std::array<std::vector<QuietRunner::Run>, 2> timings_;
  std::array<Profile, 2> joined_;
  std::optional<Sides> sides_;  // refers to `joined_`
  std::vector<Verdict> recorded_verdicts_;
  std::vector<Verdict> verdicts_;
};

// Runs rounds until every series is settled, or the budget ends, and leaves each judged.
// Returns the interrupting signal, or 0. After a signal, a series may have no rounds.
int run_in_turn(const DiffOptions& options, Observer& observer, std::span<RunSeries* const> series);

}  // namespace sonde
