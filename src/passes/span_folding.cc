#include "passes/span_folding.h"

#include <bit>
#include <span>

#include "base/clock.h"
#include "base/hash_map.h"
#include "model/segment.h"
#include "passes/wait_stacks.h"

namespace sonde {
namespace {

// About 8 ms, and no round number, with which a program's own timers could fall in step.
constexpr int64_t kWindowNs = int64_t{1} << 23;

using Cycle = std::array<StateSpan, 3>;  // the third is kUnknown if there was no wake-up

int64_t mean_length_ns(std::span<const StateSpan> spans, size_t index) {
  return (spans[index + 1].start_ns - spans[index].start_ns) / spans[index].count();
}

// How many spans the cycle that starts here has. 0 unless one does, and another run follows it.
size_t cycle_size(std::span<const StateSpan> spans, size_t run) {
  const auto state_at = [&](size_t offset) {
    return run + offset < spans.size() ? spans[run + offset].state : RunState::kUnknown;
  };
  const size_t size = is_asleep(state_at(1)) && state_at(2) == RunState::kWoken ? 3 : 2;
  const bool is_cycle = state_at(0) == RunState::kRunning && is_waiting(state_at(1)) &&
                        state_at(size) == RunState::kRunning;
  return is_cycle ? size : 0;
}

std::vector<bool> find_longest_waits(std::span<const StateSpan> spans) {
  HashMap<std::tuple<RunState, WaitKind, StackId>, size_t> longest;
  for (size_t i = 0; i + 1 < spans.size(); ++i) {
    const StateSpan& span = spans[i];
    if (!is_waiting(span.state) || span.folded_count != 0) continue;
    const StackId stack = is_asleep(span.state) ? span.stack : StackId();
    size_t& known = longest.try_emplace({span.state, span.kind, stack}, i).first->second;
    if (mean_length_ns(spans, i) > mean_length_ns(spans, known)) known = i;
  }
  std::vector<bool> is_longest(spans.size());
  for (const auto& entry : longest) is_longest[entry.second] = true;
  return is_longest;
}

int64_t count_migrations(std::span<const StateSpan> spans) {
  int64_t count = 0;
  std::optional<int16_t> cpu;
  for (const StateSpan& span : spans) {
    if (span.state == RunState::kRunning) {
      count += std::exchange(cpu, span.cpu).value_or(span.cpu) != span.cpu;
    }
  }
  return count;
}

// Neighbouring cycles, added up.
class Slice {
 public:
  // `spans` has the cycle, and the span after it.
  void add(std::span<const StateSpan> spans) {
    if (sums_.empty()) start_ns_ = spans[0].start_ns;
    Cycle likeness{};
    for (size_t i = 0; i + 1 < spans.size(); ++i) {
      likeness[i] = spans[i];
      likeness[i].folded_count = 0;
      // For comparing, the start is replaced by the length's histogram bucket.
      likeness[i].start_ns =
          i == 0 ? 0 : std::bit_width(static_cast<uint64_t>(mean_length_ns(spans, i) / kNsPerUs));
    }
    size_t& index = indexes_.try_emplace(likeness, sums_.size()).first->second;
    if (index == sums_.size() || sums_[index].count + spans[0].count() > UINT16_MAX) {
      index = sums_.size();
      sums_.push_back({likeness, spans.size() - 1});
    }
    Sum& sum = sums_[index];
    sum.count += spans[0].count();
    for (size_t i = 0; i < sum.size; ++i) {
      sum.lengths_ns[i] += spans[i + 1].start_ns - spans[i].start_ns;
    }
  }

  void move_to(std::vector<StateSpan>& spans) {
    if (sums_.empty()) return;
    for (const Sum& sum : sums_) {
      for (size_t i = 0; i < sum.size; ++i) {
        StateSpan& span = spans.emplace_back(sum.cycle[i]);
        span.start_ns = std::exchange(start_ns_, start_ns_ + sum.lengths_ns[i]);
        span.folded_count = static_cast<uint16_t>(sum.count);
      }
    }
    sums_.clear();
    indexes_.clear();
  }

 private:
  struct Sum {
    Cycle cycle;
    size_t size = 0;
    int64_t count = 0;
    std::array<int64_t, 3> lengths_ns{};
  };

  int64_t start_ns_ = 0;
  std::vector<Sum> sums_;
  HashMap<Cycle, size_t> indexes_;
};

std::vector<int64_t> lengths_of_whole_spans(const Profile& profile) {
  std::vector<int64_t> lengths_ns;
  for (const Thread& thread : profile.threads) {
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.folded_count == 0) lengths_ns.push_back(end_ns - span.start_ns);
    });
  }
  return lengths_ns;
}

// A sighting of a lock's holder belongs to one wait, and means nothing once that is folded.
void drop_folded_sightings(Thread& thread) {
  std::erase_if(thread.holders, [&](const HolderSighting& sighting) {
    const auto after =
        std::ranges::upper_bound(thread.spans, sighting.time_ns, {}, &StateSpan::start_ns);
    return after != thread.spans.begin() && after[-1].folded_count != 0;
  });
}

// Folds the spans from `first` until `end`, which is before the thread's last.
void fold_spans(Thread& thread, size_t first, size_t end, const FoldingRule& rule) {
  std::vector<StateSpan>& all = thread.spans;
  if (rule.level == 0 || first >= end) return;
  // Must come first: folding loses which sleeps lay near a wait whose stack was read.
  estimate_sleep_stacks(std::span(all).subspan(first, end + 1 - first));
  const auto spans = std::span<const StateSpan>(all).subspan(first, end + 1 - first);
  const std::vector<bool> is_longest = find_longest_waits(spans);
  const auto stays_whole = [&](size_t index) {
    const auto is_in_window = [&](int64_t time_ns) {
      return time_ns / kWindowNs % (int64_t{1} << rule.level) == 0;
    };
    return spans[index].folded_count == 0 &&
           (is_longest[index] || mean_length_ns(spans, index) > rule.longest_short_ns ||
            is_in_window(spans[index].start_ns) || is_in_window(spans[index + 1].start_ns));
  };

  const int64_t slice_ns = kWindowNs << rule.slice_level;
  std::vector<StateSpan> folded;
  Slice slice;
  int64_t slice_number = 0;
  for (size_t at = 0; at + 1 < spans.size();) {
    const size_t size = cycle_size(spans, at);
    bool is_foldable = size != 0;
    for (size_t i = at; i < at + size; ++i) is_foldable &= !stays_whole(i);
    const int64_t number = spans[at].start_ns / slice_ns;
    if (std::exchange(slice_number, number) != number || !is_foldable) slice.move_to(folded);
    if (is_foldable) {
      slice.add(spans.subspan(at, size + 1));
      at += size;
    } else {
      folded.push_back(spans[at++]);
    }
  }
  slice.move_to(folded);

  size_t earlier_run = first - (first != 0);
  while (earlier_run != 0 && all[earlier_run].state != RunState::kRunning) --earlier_run;
  thread.folded_migrations += count_migrations(std::span(all).subspan(earlier_run));
  all.erase(std::ranges::copy(folded, all.begin() + first).out, all.begin() + end);
  thread.folded_migrations -= count_migrations(std::span(all).subspan(earlier_run));
}

}  // namespace

size_t count_spans(const Profile& profile) {
  size_t count = 0;
  for (const Thread& thread : profile.threads) count += thread.spans.size();
  return count;
}

int64_t length_exceeded_by(std::vector<int64_t> lengths_ns, size_t count) {
  if (lengths_ns.size() <= count) return 0;
  std::ranges::nth_element(lengths_ns, lengths_ns.begin() + count, std::greater());
  return lengths_ns[count];
}

void fold_spans_until(Profile& profile, size_t wanted_count, int most_level, FoldingRule& rule) {
  const size_t count_before = count_spans(profile);
  // Each long span also cuts a slice in two.
  size_t long_count = wanted_count / 32;
  do {
    // Eight slices from one window to the next, until the windows may get no rarer.
    rule.level < most_level ? ++rule.level : ++rule.slice_level;
    rule.slice_level = std::clamp(rule.slice_level, rule.level - 3, rule.level);
    const int64_t long_ns = length_exceeded_by(lengths_of_whole_spans(profile), long_count);
    rule.longest_short_ns = std::max({rule.longest_short_ns, kNsPerMs, long_ns});
    long_count /= 2;
    for (Thread& thread : profile.threads) {
      fold_spans(thread, 0, sealed_row_count(thread.spans.size()), rule);
    }
  } while (count_spans(profile) > wanted_count &&
           (rule.level < most_level || rule.slice_level < rule.level));
  for (Thread& thread : profile.threads) drop_folded_sightings(thread);
  if (count_spans(profile) == count_before) return;
  profile.diagnostics.note(
      "Short waits and runs were folded into slices of time. Their totals, counts and maxima are "
      "exact; percentiles, lock blame and the figures of a time range are estimates.");
}

bool SpanBudget::apply(Profile& profile) {
  constexpr int64_t kNsToDouble = 16 * kNsPerSecond;
  constexpr int64_t kMostGrowth = 3;
  constexpr int64_t kFewestWindows = 16;
  sealed_counts_.resize(profile.threads.size());
  for (const ThreadId id : profile.threads.ids()) {
    Thread& thread = profile.threads[id];
    fold_spans(thread, sealed_counts_[id.index()], sealed_row_count(thread.spans.size()), rule_);
  }
  const int64_t duration_ns = profile.recording.duration_ns;
  const int64_t growing_ns = std::min(duration_ns, kMostGrowth * kNsToDouble);
  const size_t budget = initial_count_ + initial_count_ * growing_ns / kNsToDouble;
  const bool is_over = count_spans(profile) > std::max(budget, least_count_);
  if (is_over) {
    const auto window_count = static_cast<uint64_t>(duration_ns / kWindowNs);
    fold_spans_until(profile, budget / 2,
                     std::max<int>(std::bit_width(window_count / kFewestWindows), 1), rule_);
    least_count_ = count_spans(profile) * 3 / 2;
  }
  for (const ThreadId id : profile.threads.ids()) {
    sealed_counts_[id.index()] = sealed_row_count(profile.threads[id].spans.size());
  }
  return is_over;
}

}  // namespace sonde
