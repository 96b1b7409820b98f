#include "passes/wait_classification.h"

#include "analysis/wait_kinds.h"
#include "analysis/wait_names.h"
#include "model/stack_index.h"
#include "passes/stalls.h"

namespace sonde {
namespace {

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
