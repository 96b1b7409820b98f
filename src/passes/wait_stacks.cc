#include "passes/wait_stacks.h"

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

// Lengths within a factor of two share a class. All that are too short to tell apart share one.
size_t length_class(std::span<const StateSpan> spans, size_t index) {
  constexpr int64_t kShortestNs = 128 * kNsPerUs;
  const int64_t length_ns = spans[index + 1].start_ns - spans[index].start_ns;
  return std::bit_width(static_cast<uint64_t>(length_ns / spans[index].count() / kShortestNs));
}

// Null if `sorted` is empty.
template <class Item, class Position>
const Item* nearest(const std::vector<Item>& sorted, int64_t target, Position position) {
  const auto after = std::ranges::lower_bound(sorted, target, {}, position);
  if (after == sorted.begin()) return sorted.empty() ? nullptr : &*after;
  const bool is_before =
      after == sorted.end() || target - position(*(after - 1)) < position(*after) - target;
  return is_before ? &*(after - 1) : &*after;
}

Sample nearest_sample(const Samples& samples, int64_t time_ns) {
  const size_t after = samples.count_before(time_ns);
  if (after == 0) return samples[0];
  const bool is_before = after == samples.size() || time_ns - samples.time_ns_at(after - 1) <
                                                        samples.time_ns_at(after) - time_ns;
  return samples[is_before ? after - 1 : after];
}

void estimate_runnable(const Profile& profile, Thread& thread) {
  std::vector<StateSpan>& spans = thread.spans;
  for (size_t i = 0; i < spans.size(); ++i) {
    StateSpan& span = spans[i];
    if (!is_runnable(span.state) || span.stack) continue;
    if (span.state == RunState::kWoken) {
      if (i == 0 || !is_asleep(spans[i - 1].state)) continue;
      span.stack = spans[i - 1].stack;
      span.stack_is_estimated = spans[i - 1].stack_is_estimated;
    } else if (!thread.samples.empty()) {
      span.stack = user_part(profile, nearest_sample(thread.samples, span.start_ns).stack);
      span.stack_is_estimated = bool(span.stack);
    }
  }
}

}  // namespace

void estimate_sleep_stacks(std::span<StateSpan> spans) {
  std::array<std::vector<size_t>, 66> read_by_class;
  for (size_t i = 0; i + 1 < spans.size(); ++i) {
    if (is_asleep(spans[i].state) && spans[i].stack) {
      read_by_class[length_class(spans, i)].push_back(i);
    }
  }
  const auto start_of = [&](size_t index) { return spans[index].start_ns; };
  for (size_t i = 0; i + 1 < spans.size(); ++i) {
    StateSpan& span = spans[i];
    if (!is_asleep(span.state) || span.stack) continue;
    const size_t own = length_class(spans, i);
    for (const size_t similar : {own, own + 1, own == 0 ? own : own - 1}) {
      const size_t* model = nearest(read_by_class[similar], span.start_ns, start_of);
      if (!model) continue;
      span.stack = spans[*model].stack;
      span.kind = spans[*model].kind;
      span.stack_is_estimated = true;
      break;
    }
  }
}

void estimate_wait_stacks(Profile& profile) {
  for (Thread& thread : profile.threads) {
    estimate_sleep_stacks(thread.spans);
    estimate_runnable(profile, thread);
  }
}

}  // namespace sonde
