#include "session/run_series.h"

#include "analysis/blind_spots.h"
#include "analysis/limit_judge.h"
#include "analysis/profile_merger.h"

namespace sonde {
namespace {

constexpr size_t kUsualRounds = 5;
constexpr int64_t kDefaultBudgetNs = 60 * kNsPerSecond;

bool is_timed_metric(std::string_view name) { return name == "cpu" || name == kElapsedMetric; }

void run_rounds(const DiffOptions& options, Observer& observer, CommandPair& commands,
                std::span<RunSeries* const> all_series) {
  const int64_t end_ns = monotonic_now_ns() + options.budget_ns.value_or(kDefaultBudgetNs);
  const auto allows_more_than = [&](size_t round_count) {
    if (round_count >= options.most_runs) return false;
    return round_count < (options.budget_ns ? 1 : kUsualRounds) || monotonic_now_ns() < end_ns;
  };
  // This round fills the caches, and does not count.
  observer.on_activity("Warming up");
  const bool are_short = std::ranges::any_of(
      commands.time_round(), [](const auto& run) { return run.elapsed_ns < kNsPerSecond; });
  // Each look at the limits is a chance to err, and costs a pass over all the runs.
  size_t next_look = RunSeries::kLeastRecordedRounds;
  for (size_t round = 1;; ++round) {
    observer.on_activity(fmt::format("Round {}", round));
    bool has_run = false;
    for (RunSeries* series : all_series) {
      if (series->is_settled() || !allows_more_than(series->round_count())) continue;
      series->run_round(commands, are_short);
      has_run = true;
      if (round == next_look) series->judge(commands);
    }
    if (!has_run) return;
    if (round == next_look) next_look += std::max<size_t>(next_look / 4, 1);
  }
}

}  // namespace

RunSeries::RunSeries(const DiffOptions& options, bool is_of_heap)
    : options_(options), is_of_heap_(is_of_heap), verb_{is_of_heap ? "heap" : "record"} {
  for (const Limit& limit : options.limits) {
    if (find_metric(limit.metric).is_of_heap() != is_of_heap) continue;
    limits_.push_back(limit);
    want(limit.metric);
  }
  const std::string& weight = options.reading.weight;
  if ((!weight.empty() || options.limits.empty()) &&
      find_metric(weight).is_of_heap() == is_of_heap) {
    want(weight);
  }
}

void RunSeries::want(std::string_view metric_name) {
  constexpr std::string_view kPrefixOfEvents = "event:";
  is_needed_ = true;
  std::string option;
  if (metric_name == "faults" || metric_name == "rss") option = fmt::format("--{}", metric_name);
  if (find_metric(metric_name).needs_ad_hoc_mode) option = "--mode=ad-hoc";
  if (metric_name.starts_with(kPrefixOfEvents)) {
    option = fmt::format("--event={}", metric_name.substr(kPrefixOfEvents.size()));
  }
  if (!option.empty() && std::ranges::count(verb_, option) == 0) verb_.push_back(option);
}

bool RunSeries::is_settled() const {
  if (!sides_) return false;
  if (limits_.empty()) return round_count() >= kUsualRounds;
  return std::ranges::all_of(verdicts_, &Verdict::is_settled);
}

// The kernel's accounts lack a process that nobody waited for, which the recorded rounds show.
bool RunSeries::needs_only_timings() const {
  const auto is_timed = [](const Limit& limit) {
    return limit.function.empty() &&
           (is_timed_metric(limit.metric) || limit.metric == kPeakRssMetric);
  };
  return sides_ && !limits_.empty() && std::ranges::all_of(limits_, is_timed) &&
         has_exact_cpu_time(*sides_);
}

void RunSeries::run_round(CommandPair& commands, bool are_short) {
  if (are_short && needs_only_timings()) {
    const std::array<QuietRunner::Run, 2> runs = commands.time_round();
    for (size_t side = 0; side < 2; ++side) timings_[side].push_back(runs[side]);
    return;
  }
  std::array<Profile, 2> profiles = commands.record_round(verb_);
  for (size_t side = 0; side < 2; ++side) recordings_[side].push_back(std::move(profiles[side]));
  ++recorded_count_;
}

Verdict RunSeries::judge_timings(const Limit& limit) const {
  const auto figures_of = [&](size_t side) {
    RunFigures figures{.noise = kNoiseOfTime};
    for (const QuietRunner::Run& run : timings_[side]) {
      figures.values.push_back(static_cast<double>(
          limit.metric == kElapsedMetric ? run.elapsed_ns
                                         : run.outcome.user_ns + run.outcome.system_ns));
    }
    figures.noise.repeat_count = static_cast<int>(figures.values.size());
    figures.noise.run_count = figures.noise.repeat_count;
    return figures;
  };
  Verdict verdict =
      judge_limit(limit, Unit::kNanoseconds, figures_of(0), figures_of(1), RunOrder::kInTurn);
  verdict.is_of_unrecorded_runs = true;
  return verdict;
}

void RunSeries::judge(const CommandPair& commands) {
  if (!recordings_[0].empty()) {
    for (size_t side = 0; side < 2; ++side) {
      std::vector<Profile> parts = std::exchange(recordings_[side], {});
      if (sides_) parts.insert(parts.begin(), std::move(joined_[side]));
      joined_[side] = join_runs(std::move(parts));
    }
    sides_.emplace(pair_up(joined_[0], commands.label(0), joined_[1], commands.label(1),
                           options_.reading.filter, RunOrder::kInTurn));
    recorded_verdicts_ = check_limits(*sides_, limits_, options_.ignore_uncounted);
    if (!options_.ignore_uncounted) refuse_new_blind_spots(*sides_, recorded_verdicts_);
  }
  verdicts_ = recorded_verdicts_;
  if (timings_[0].size() < recorded_count_) return;
  for (Verdict& verdict : verdicts_) {
    if (is_timed_metric(verdict.limit.metric)) verdict = judge_timings(verdict.limit);
  }
}

int run_in_turn(const DiffOptions& options, Observer& observer,
                std::span<RunSeries* const> series) {
  CommandPair commands(options, observer);
  int signal = 0;
  try {
    run_rounds(options, observer, commands, series);
  } catch (const CommandPair::Interrupted& interrupted) {
    signal = interrupted.signal;
  }
  observer.on_progress_end();
  for (RunSeries* one : series) {
    if (one->round_count() != 0) one->judge(commands);
  }
  return signal;
}

}  // namespace sonde
