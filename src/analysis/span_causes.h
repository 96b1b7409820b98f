#pragma once

#include "analysis/lock_blame.h"
#include "analysis/work_spans.h"

namespace sonde {

// Something that slow spans did for longer than usual ones.
struct SpanCause {
  enum class Kind : uint8_t { kCpu, kUnsampled, kWait };

  Kind kind = Kind::kCpu;
  WaitKind wait = WaitKind::kOther;  // of kWait
  FunctionId function;
  FunctionId context;  // of a wait, a caller that usual spans do not come through; of a
                       // library's function, the program's that called it
  std::string target;
  int64_t extra_ns = 0;
  int64_t span_count = 0;  // of the slow spans that it is the largest part of
  // Usual spans do it too, only less often. Several requests in one turn look like that.
  bool is_more_of_the_same = false;
  std::optional<LockBlame> holders;
  std::vector<FunctionId> callees;  // of kCpu: the chain of calls in which nearly all of it was
};

struct SpanCauses {
  std::vector<SpanCause> causes;    // largest first
  std::vector<size_t> main_causes;  // for each slow span, an index; out of range if it has none
};

struct RankedSpans {
  std::span<const WorkSpan> slow;
  std::span<const WorkSpan> between;  // too long to be usual, and may have the slow ones' cause
  std::span<const WorkSpan> usual;
};

// All are of one group, and the slow ones are not folded.
SpanCauses find_span_causes(const Profile& profile, OwnPaths& paths, const RankedSpans& spans);

}  // namespace sonde
