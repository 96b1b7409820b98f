#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/weight.h"
#include "model/profile.h"

namespace sonde {

// Whatever a file claims, a sum of weights can be multiplied by ten.
inline constexpr int64_t kLargestTotalWeight = int64_t{1} << 59;

// Which samples to look at. Tasks are given by id, by name, or else by a part of their name.
// Failing those, a process is given by one of its arguments.
struct Filter {
  std::vector<std::string> threads;
  std::vector<std::string> processes;
  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;
  std::vector<std::string> functions;  // of which one must be on the stack
  ProcessId only_process;
  std::optional<Range<int64_t>> runs_ns;  // in place of a time range; for a heap too
  std::vector<std::string> origins;       // each a file or a host, or else a part of its name
  std::vector<WaitKind> wait_kinds;       // if there are any, only such waits pass
  OriginId only_origin;

  Range<int64_t> window_ns() const {
    return runs_ns.value_or(Range<int64_t>{from_ns.value_or(INT64_MIN), to_ns.value_or(INT64_MAX)});
  }
  bool has_time_range() const { return from_ns || to_ns; }
  bool chooses_stacks() const { return !functions.empty() || !wait_kinds.empty(); }
  bool is_empty() const {
    return threads.empty() && processes.empty() && origins.empty() && !has_time_range() &&
           !chooses_stacks();
  }
};

// Throws if the filter names a task that is not there.
std::vector<ThreadId> choose_threads(const Profile& profile, const Filter& filter);

// Whether a stack is under one of a filter's functions, and of one of its kinds of wait.
class StackFilter {
 public:
  // Throws if the filter names a function that is not there.
  StackFilter(const Profile& profile, const Filter& filter);

  bool operator()(StackId stack) const { return passes_all_ || (stack && passes_[stack.index()]); }

 private:
  bool passes_all_;
  std::vector<bool> passes_;
};

struct Amount {
  int64_t weight = 0;   // nanoseconds, if the weight is a time
  int64_t samples = 0;  // or waits, or blocks

  Amount& operator+=(const Amount& other) {
    weight = saturating_sum(weight, other.weight);
    samples = saturating_sum(samples, other.samples);
    return *this;
  }
};

// None if the sample has no part in that weight.
inline std::optional<int64_t> weight_of(const Sample& sample, const Weight& weight,
                                        const Profile& profile) {
  if (weight.is_sum) {
    if (sample.event != weight.event) return std::nullopt;
    return std::min<uint64_t>(sample.period, kLargestTotalWeight);
  }
  switch (weight.kind) {
    case Weight::Kind::kWait:
    case Weight::Kind::kTime:
    case Weight::Kind::kHeap:
    case Weight::Kind::kRss: break;
    case Weight::Kind::kCpu:
    case Weight::Kind::kWall:
      if (profile.events[sample.event].measures_cpu()) return sample.cpu_ns;
      break;
    case Weight::Kind::kEvent:
      // A corrupt period must not overflow the sums.
      if (sample.event == weight.event) return std::min(sample.period, uint64_t{1} << 40);
      break;
    case Weight::Kind::kSamples: return sample.count;
  }
  return std::nullopt;
}

// The label that ends the stack of a wait is kept only where there is nothing else.
StackId stack_of_wait(const Profile& profile, const StateSpan& span);
// It has no samples if the site has no part in that figure, and else at least one.
Amount amount_of(const HeapSite& site, HeapFigure figure);

struct WeightedStack {
  StackId stack;  // none for a sample without one
  Amount amount;
};

// The samples that pass a filter, added up by thread and stack.
struct Selection {
  struct ThreadPart {
    ThreadId thread;
    Amount total;
    std::vector<WeightedStack> stacks;
  };

  Weight weight;
  Amount total;
  std::vector<ThreadPart> threads;  // those with any samples of the weight, heaviest first
  // These count the samples of every event.
  int64_t sample_count = 0;
  int64_t stackless_count = 0;  // placeholders for CPU time that has no real sample
  int64_t truncated_count = 0;
  Table<EventId, int64_t> counts_by_event;
  bool is_filtered = false;
  // The part of the total that was waited, and two parts of that.
  int64_t wait_ns = 0;
  int64_t estimated_wait_ns = 0;
  int64_t stackless_wait_ns = 0;
  int64_t truncated_wait_count = 0;

  template <class Visit>
  void for_each_stack(Visit visit) const {
    for (const ThreadPart& part : threads) {
      for (const WeightedStack& entry : part.stacks) visit(entry.stack, entry.amount);
    }
  }
};

inline bool knows_sample_count(const Profile& profile, const Selection& selection) {
  return profile.heap ? profile.heap->has(HeapPart::kTotalBlocks) : selection.weight.has_counts;
}

// Throws if the filter names a task that is not there.
Selection select_samples(const Profile& profile, Weight weight, const Filter& filter = {});

}  // namespace sonde
