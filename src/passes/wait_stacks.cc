#include "passes/wait_stacks.h"

#include <algorithm>
#include <array>
#include <bit>

#include "analysis/wait_kinds.h"
#include "analysis/wait_names.h"
#include "base/clock.h"
#include "model/stack_index.h"
#include "passes/stalls.h"

namespace sonde {
namespace {

// Lengths within a factor of two share a class. All that are too short to tell apart share one.
size_t length_class(std::span<const StateSpan> spans, size_t index) {
  constexpr int64_t kShortestNs = 128 * kNsPerUs;
  const int64_t length_ns = spans[index + 1].start_ns - spans[index].start_ns;
  return std::bit_width(static_cast<uint64_t>(length_ns / spans[index].count() / kShortestNs));
}

// `sorted` is in time order. Null if it is empty.
const StateSpan* nearest_span(const std::vector<const StateSpan*>& sorted, int64_t time_ns) {
  const auto after = std::ranges::lower_bound(sorted, time_ns, {}, &StateSpan::start_ns);
  if (after == sorted.begin()) return sorted.empty() ? nullptr : *after;
  const bool is_before =
      after == sorted.end() || time_ns - after[-1]->start_ns < after[0]->start_ns - time_ns;
  return is_before ? after[-1] : after[0];
}

Sample nearest_sample(const Samples& samples, int64_t time_ns) {
  const size_t after = samples.count_before(time_ns);
  if (after == 0) return samples[0];
  const bool is_before = after == samples.size() || time_ns - samples.time_ns_at(after - 1) <
                                                        samples.time_ns_at(after) - time_ns;
  return samples[is_before ? after - 1 : after];
}

// A sleep of which only the target was read is like the others on that target. If there are none,
// the stack that it gets later may be one that has nothing to do with the target.
void estimate_stacks_by_target(std::span<StateSpan> spans) {
  HashMap<uint8_t, std::vector<const StateSpan*>> read;
  for (const StateSpan& span : spans) {
    if (span.target != 0 && span.stack) read[span.target].push_back(&span);
  }
  for (StateSpan& span : spans) {
    if (span.target == 0 || span.stack) continue;
    const StateSpan* model = nearest_span(read[span.target], span.start_ns);
    if (!model) {
      span.target = 0;
      continue;
    }
    span.stack = model->stack;
    span.kind = model->kind;
    span.stack_is_estimated = true;
  }
}

// A target is read after the stack, so a short wait is often over by then. One that was seen only
// once among such waits says nothing of the others.
void estimate_targets(std::span<StateSpan> spans) {
  constexpr size_t kLongestShortClass = 2;
  using WaitClass = std::pair<StackId, size_t>;
  HashMap<WaitClass, std::vector<const StateSpan*>> read;
  HashMap<std::pair<WaitClass, uint8_t>, int64_t> read_counts;
  for (size_t i = 0; i + 1 < spans.size(); ++i) {
    if (spans[i].target == 0) continue;
    const WaitClass own(spans[i].stack, length_class(spans, i));
    read[own].push_back(&spans[i]);
    ++read_counts[{own, spans[i].target}];
  }
  for (size_t i = 0; !read.empty() && i + 1 < spans.size(); ++i) {
    StateSpan& span = spans[i];
    if (!is_asleep(span.state) || span.target != 0 || !span.stack) continue;
    const WaitClass own(span.stack, length_class(spans, i));
    if (!span.stack_is_estimated && own.second > kLongestShortClass) continue;
    if (const auto alike = read.find(own); alike != read.end()) {
      const uint8_t target = nearest_span(alike->second, span.start_ns)->target;
      if (read_counts[{own, target}] > 1) span.target = target;
    }
  }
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

// A server's other threads poll when they have no work. A program whose main thread polls is
// waiting for an answer. And a thread that is woken next to never is not what anyone waits for.
WaitKind kind_in_context(WaitKind kind, const Thread& thread, bool leads, int64_t duration_ns) {
  if (kind == WaitKind::kPoll) return leads ? WaitKind::kNetwork : WaitKind::kIdle;
  if (kind == WaitKind::kCrowded) return WaitKind::kIdle;
  const int64_t lifetime_ns = thread.spans.back().start_ns - thread.spans.front().start_ns;
  const bool is_never_woken = duration_ns == lifetime_ns ||
                              (!thread.lifetime.end_ns && duration_ns * 20 >= lifetime_ns * 19);
  const bool may_be_idle =
      kind == WaitKind::kNetwork || kind == WaitKind::kOther || kind == WaitKind::kChild;
  return !leads && may_be_idle && is_never_woken ? WaitKind::kIdle : kind;
}

}  // namespace

void estimate_sleep_stacks(std::span<StateSpan> spans) {
  estimate_stacks_by_target(spans);
  std::array<std::vector<const StateSpan*>, 66> read_by_class;
  for (size_t i = 0; i + 1 < spans.size(); ++i) {
    if (is_asleep(spans[i].state) && spans[i].stack) {
      read_by_class[length_class(spans, i)].push_back(&spans[i]);
    }
  }
  for (size_t i = 0; i + 1 < spans.size(); ++i) {
    StateSpan& span = spans[i];
    if (!is_asleep(span.state) || span.stack) continue;
    const size_t own = length_class(spans, i);
    for (const size_t similar : {own, own + 1, own == 0 ? own : own - 1}) {
      const StateSpan* model = nearest_span(read_by_class[similar], span.start_ns);
      if (!model) continue;
      span.stack = model->stack;
      span.kind = model->kind;
      span.stack_is_estimated = true;
      break;
    }
  }
  estimate_targets(spans);
}

void estimate_wait_stacks(Profile& profile) {
  for (Thread& thread : profile.threads) {
    estimate_sleep_stacks(thread.spans);
    estimate_runnable(profile, thread);
  }
}

void classify_waits(Profile& profile) {
  HashMap<std::pair<StackId, WaitKind>, WaitKind> kinds_by_names;
  for (Thread& thread : profile.threads) {
    for (StateSpan& span : thread.spans) {
      if (is_runnable(span.state)) span.kind = WaitKind::kCpu;
      if (!is_asleep(span.state)) continue;
      const auto [known, is_new] = kinds_by_names.try_emplace({span.stack, span.kind});
      if (is_new) known->second = kind_by_names(profile, span.stack, span.kind);
      span.kind = known->second;
    }
  }
  mark_stalls(profile);

  StackIndex index(profile.stacks);
  HashMap<WaitKind, FrameId> labels;
  for (Thread& thread : profile.threads) {
    const bool leads = leads_its_program(profile, thread);
    for (size_t i = 0; i + 1 < thread.spans.size(); ++i) {
      StateSpan& span = thread.spans[i];
      if (!is_waiting(span.state)) continue;
      span.kind =
          kind_in_context(span.kind, thread, leads, thread.spans[i + 1].start_ns - span.start_ns);
      FrameId& label = labels[span.kind];
      if (!label) {
        label = add_label_frame(profile, wait_label(span.kind));
        profile.frames[label].category = is_idle(span.kind) ? Category::kIdle : Category::kWaiting;
      }
      span.stack = index.intern(span.stack, label);
    }
  }
}

}  // namespace sonde
