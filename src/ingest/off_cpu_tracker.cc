#include "ingest/off_cpu_tracker.h"

#include <algorithm>
#include <queue>

namespace sonde {
namespace {

using Sleep = OffCpuTracker::Sleep;

// Only a damaged file has more, which would overflow the sums.
constexpr int64_t kLatestStretchEndNs = int64_t{1} << 55;

struct Stretch {
  Range<int64_t> span_ns;
  RunState state = RunState::kRunning;
  StackId stack;
};

void sort_by_start(std::vector<Stretch>& stretches) {
  std::ranges::stable_sort(stretches, {}, [](const Stretch& part) { return part.span_ns.begin; });
}

// The runs and the sleeps whose times are known, in order and without overlap.
std::vector<Stretch> timed_stretches(const Thread& thread, const std::vector<Sleep>& sleeps) {
  std::vector<Stretch> stretches;
  for (const Sample& sample : thread.samples) {
    if (sample.cpu_ns != 0) stretches.push_back({{sample.time_ns - sample.cpu_ns, sample.time_ns}});
  }
  for (const Sleep& sleep : sleeps) {
    if (!sleep.end_ns) continue;
    stretches.push_back(
        {{*sleep.end_ns - sleep.duration_ns, *sleep.end_ns}, RunState::kSleeping, sleep.stack});
  }
  sort_by_start(stretches);
  // A sample's period may have begun before a sleep, so it is the run that gives way.
  std::vector<Stretch> kept;
  int64_t reached_ns = 0;
  for (Stretch stretch : stretches) {
    if (stretch.state == RunState::kSleeping && !kept.empty() &&
        kept.back().state == RunState::kRunning && stretch.span_ns.begin < reached_ns) {
      reached_ns = kept.back().span_ns.end =
          std::max(stretch.span_ns.begin, kept.back().span_ns.begin);
    }
    stretch.span_ns.begin = std::max(stretch.span_ns.begin, reached_ns);
    if (stretch.span_ns.begin >= stretch.span_ns.end) continue;
    reached_ns = stretch.span_ns.end;
    kept.push_back(stretch);
  }
  return kept;
}

// Lays each total into the longest gaps that are left. What finds no room goes after the end.
void place_totals(const std::vector<Sleep>& sleeps, Range<int64_t> life_ns,
                  std::vector<Stretch>& stretches) {
  std::priority_queue<std::pair<int64_t, int64_t>> gaps;  // the length and the start
  int64_t reached_ns = life_ns.begin;
  const auto add_gap = [&](int64_t begin_ns, int64_t end_ns) {
    if (begin_ns < end_ns) gaps.emplace(end_ns - begin_ns, begin_ns);
  };
  for (const Stretch& stretch : stretches) {
    add_gap(reached_ns, stretch.span_ns.begin);
    reached_ns = std::max(reached_ns, stretch.span_ns.end);
  }
  add_gap(reached_ns, life_ns.end);
  reached_ns = std::max(reached_ns, life_ns.end);
  for (const Sleep& sleep : sleeps) {
    int64_t left_ns = sleep.end_ns ? 0 : sleep.duration_ns;
    while (left_ns > 0 && !gaps.empty()) {
      const auto [length_ns, start_ns] = gaps.top();
      gaps.pop();
      const int64_t end_ns = start_ns + std::min(left_ns, length_ns);
      stretches.push_back({{start_ns, end_ns}, RunState::kSleeping, sleep.stack});
      add_gap(end_ns, start_ns + length_ns);
      left_ns -= end_ns - start_ns;
    }
    left_ns = std::min(left_ns, kLatestStretchEndNs - reached_ns);
    if (left_ns <= 0) continue;
    stretches.push_back({{reached_ns, reached_ns + left_ns}, RunState::kSleeping, sleep.stack});
    reached_ns += left_ns;
  }
  sort_by_start(stretches);
}

std::vector<StateSpan> spans_from(const std::vector<Stretch>& stretches) {
  std::vector<StateSpan> spans;
  for (const Stretch& stretch : stretches) {
    if (!spans.empty() && spans.back().start_ns == stretch.span_ns.begin) spans.pop_back();
    if (spans.empty() || spans.back().state != stretch.state ||
        spans.back().stack != stretch.stack) {
      spans.push_back(
          {.start_ns = stretch.span_ns.begin, .stack = stretch.stack, .state = stretch.state});
    }
    spans.push_back({.start_ns = stretch.span_ns.end, .state = RunState::kUnknown});
  }
  if (!spans.empty()) spans.back().state = RunState::kEnded;
  return spans;
}

// Switches have given the sleeps, and only their stacks are missing.
void lend_stacks(const std::vector<Sleep>& sleeps, std::vector<StateSpan>& spans) {
  std::multimap<int64_t, StateSpan*, std::greater<>> stackless;  // by length
  for (const Sleep& sleep : sleeps) {
    if (!sleep.end_ns) continue;
    const auto after = std::ranges::upper_bound(spans, *sleep.end_ns - sleep.duration_ns / 2, {},
                                                &StateSpan::start_ns);
    if (after != spans.begin() && is_asleep(after[-1].state)) after[-1].stack = sleep.stack;
  }
  for (size_t i = 0; i + 1 < spans.size(); ++i) {
    if (!is_asleep(spans[i].state) || spans[i].stack) continue;
    stackless.emplace(spans[i + 1].start_ns - spans[i].start_ns, &spans[i]);
  }
  for (const Sleep& sleep : sleeps) {
    for (int64_t left_ns = sleep.end_ns ? 0 : sleep.duration_ns; left_ns > 0;) {
      // The two measure a sleep between slightly different points.
      const auto fitting = stackless.lower_bound(left_ns + left_ns / 8);
      if (fitting == stackless.end()) break;
      fitting->second->stack = sleep.stack;
      fitting->second->stack_is_estimated = true;
      left_ns -= fitting->first;
      stackless.erase(fitting);
    }
  }
}

}  // namespace

void OffCpuTracker::finish(Profile& profile) {
  if (sleeps_.empty()) return;
  for (auto& entry : sleeps_) {
    std::ranges::stable_sort(entry.second, std::greater(), &Sleep::duration_ns);
  }
  if (profile.coverage.switches) {
    for (const auto& [id, sleeps] : sleeps_) lend_stacks(sleeps, profile.threads[id].spans);
    return;
  }
  profile.coverage.switches = true;
  int64_t& duration_ns = profile.recording.duration_ns;
  const int64_t last_event_ns = duration_ns;
  for (const ThreadId id : profile.threads.ids()) {
    Thread& thread = profile.threads[id];
    Lifetime& lifetime = thread.lifetime;
    std::vector<Stretch> stretches = timed_stretches(thread, sleeps_[id]);
    place_totals(sleeps_[id], {lifetime.start_ns, lifetime.end_ns.value_or(last_event_ns)},
                 stretches);
    thread.spans = spans_from(stretches);
    if (thread.spans.empty()) continue;
    lifetime.start_ns = std::min(lifetime.start_ns, thread.spans.front().start_ns);
    if (lifetime.end_ns) lifetime.end_ns = std::max(*lifetime.end_ns, thread.spans.back().start_ns);
    duration_ns = std::max(duration_ns, thread.spans.back().start_ns);
  }
  profile.diagnostics.note(
      "The waits are from `perf record --off-cpu`, which gives each stack's total. Their number "
      "and their places in time are estimates, and waits for a CPU are missing. For exact ones, "
      "add --switch-events.");
}

}  // namespace sonde
