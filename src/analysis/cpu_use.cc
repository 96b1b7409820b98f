#include "analysis/cpu_use.h"

#include "analysis/weight.h"

namespace sonde {
namespace {

bool knows_cpu_use(const Profile& profile) {
  return has_exact_runs(profile) || has_cpu_samples(profile);
}

template <class Visit>
void for_each_run(const Profile& profile, const Thread& thread, Range<int64_t> range_ns,
                  Visit visit) {
  if (has_exact_runs(profile)) {
    return for_each_span_in(thread, range_ns, [&](const StateSpan& span, Range<int64_t> part) {
      if (span.state == RunState::kRunning) visit(part);
    });
  }
  const Samples& samples = thread.samples;
  for (size_t at = samples.count_before(saturating_sum(range_ns.begin, 1));
       at < samples.size() && samples.time_ns_at(at) <= range_ns.end; ++at) {
    const Sample sample = samples[at];
    if (sample.cpu_ns != 0) visit(Range<int64_t>{sample.time_ns - sample.cpu_ns, sample.time_ns});
  }
}

// For how long the state of at least one thread `matches`.
template <class Matches>
int64_t wall_time_in(const Profile& profile, std::span<const ThreadId> threads, Matches matches) {
  std::vector<Range<int64_t>> parts;
  for (const ThreadId id : threads) {
    profile.threads[id].for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (matches(span.state)) parts.push_back({span.start_ns, end_ns});
    });
  }
  std::ranges::sort(parts, {}, &Range<int64_t>::begin);
  int64_t total_ns = 0;
  int64_t reached_ns = 0;
  for (const Range<int64_t>& part : parts) {
    if (part.end <= reached_ns) continue;
    total_ns += part.end - std::max(part.begin, reached_ns);
    reached_ns = part.end;
  }
  return total_ns;
}

}  // namespace

std::vector<Range<int64_t>> join_overlapping(std::vector<Range<int64_t>> ranges) {
  std::ranges::sort(ranges, {}, &Range<int64_t>::begin);
  std::vector<Range<int64_t>> joined;
  for (const Range<int64_t>& range : ranges) {
    if (joined.empty() || range.begin > joined.back().end) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

// Where the states are rough, the samples carry the threads' own clocks.
bool has_exact_runs(const Profile& profile) {
  return profile.coverage.switches && !profile.coverage.rough_switches;
}

int64_t queued_time_of(const Profile& profile, std::span<const ThreadId> threads,
                       Range<int64_t> range_ns) {
  int64_t queued_ns = 0;
  for (const ThreadId id : threads) {
    queued_ns = saturating_sum(queued_ns, time_in(profile.threads[id], is_runnable, range_ns));
  }
  return queued_ns;
}

bool queue_more_than_sleep(const Profile& profile, std::span<const ThreadId> threads) {
  const int64_t ready_ns = wall_time_in(profile, threads, wants_cpu);
  const int64_t queued_ns = ready_ns - wall_time_in(profile, threads, is_running);
  return queued_ns > profile.recording.wall_ns() - ready_ns;
}

std::optional<int64_t> cpu_time_of(const Profile& profile, std::span<const ThreadId> threads,
                                   Range<int64_t> range_ns) {
  if (!knows_cpu_use(profile)) return std::nullopt;
  int64_t cpu_ns = 0;
  for (const ThreadId id : threads) {
    for_each_run(profile, profile.threads[id], range_ns,
                 [&](Range<int64_t> run) { cpu_ns += run.end - run.begin; });
  }
  return cpu_ns;
}

std::optional<Parallelism> Parallelism::of(const Profile& profile,
                                           std::span<const ThreadId> threads) {
  if (!knows_cpu_use(profile)) return std::nullopt;
  Parallelism result;
  result.has_true_order_ = threads.size() == 1 || !profile.has_folded_spans();
  for (const ThreadId id : threads) {
    int64_t last_end_ns = 0;
    for_each_run(profile, profile.threads[id], kAllTime, [&](Range<int64_t> run) {
      // Samples jitter, but one thread is never on two CPUs.
      const int64_t start_ns = std::max(run.begin, last_end_ns);
      if (start_ns >= run.end) return;
      result.changes_.push_back({start_ns, 1});
      result.changes_.push_back({last_end_ns = run.end, -1});
    });
  }
  const auto order = [](const Change& change) { return std::pair(change.time_ns, change.level); };
  if (threads.size() > 1) std::ranges::stable_sort(result.changes_, {}, order);
  Change last;
  for (Change& change : result.changes_) {
    change.cpu_ns_before = last.cpu_ns_before + last.level * (change.time_ns - last.time_ns);
    change.level += last.level;
    last = change;
  }
  return result;
}

int64_t Parallelism::cpu_ns_before(int64_t time_ns) const {
  const auto after = std::ranges::upper_bound(changes_, time_ns, {}, &Change::time_ns);
  if (after == changes_.begin()) return 0;
  return after[-1].cpu_ns_before + after[-1].level * (time_ns - after[-1].time_ns);
}

int64_t Parallelism::cpu_ns_in(Range<int64_t> range_ns) const {
  return cpu_ns_before(range_ns.end) - cpu_ns_before(range_ns.begin);
}

std::vector<double> Parallelism::by_slice(Range<int64_t> range_ns, size_t count) const {
  const double slice_ns = static_cast<double>(range_ns.size()) / static_cast<double>(count);
  const auto edge_ns = [&](size_t index) {
    return range_ns.begin + static_cast<int64_t>(slice_ns * static_cast<double>(index));
  };
  std::vector<double> averages;
  for (size_t i = 0; i < count && slice_ns >= 1; ++i) {
    averages.push_back(static_cast<double>(cpu_ns_in({edge_ns(i), edge_ns(i + 1)})) / slice_ns);
  }
  return averages;
}

std::vector<int64_t> Parallelism::ns_by_level(Range<int64_t> range_ns) const {
  if (!has_true_order_) return {};
  std::vector<int64_t> totals_ns{range_ns.end - range_ns.begin};
  for (size_t i = 0; i + 1 < changes_.size(); ++i) {
    const int64_t duration_ns = std::min(changes_[i + 1].time_ns, range_ns.end) -
                                std::max(changes_[i].time_ns, range_ns.begin);
    if (duration_ns <= 0) continue;
    totals_ns.resize(std::max<size_t>(totals_ns.size(), changes_[i].level + 1));
    totals_ns[changes_[i].level] += duration_ns;
    totals_ns[0] -= duration_ns;
  }
  return totals_ns;
}

}  // namespace sonde
