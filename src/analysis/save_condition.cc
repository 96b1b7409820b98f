#include "analysis/save_condition.h"

#include <algorithm>
#include <map>

#include "analysis/work_spans.h"

namespace sonde {
namespace {

class ExcessFinder {
 public:
  ExcessFinder(int64_t limit, const Profile& joined, const Profile& newest)
      : limit_(limit),
        joined_(joined),
        newest_(newest),
        new_from_ns_(joined.recording.duration_ns - newest.recording.duration_ns) {}

  // A marker is new when it is read, which may be long after its end.
  void look_at_markers() {
    for (const Thread& thread : newest_.threads) {
      for (const auto& [name, text, start_ns, end_ns] : thread.markers) {
        if (text || !end_ns || *end_ns + new_from_ns_ < 0) continue;
        offer({start_ns + new_from_ns_, *end_ns - start_ns, thread.name});
      }
    }
  }

  void look_at_turns() {
    OwnPaths paths(joined_);
    for (const WorkSpan& turn : find_work_spans(joined_, paths, SpanSource::kTurns).spans) {
      if (turn.time_ns.end < new_from_ns_ || turn.length_ns() <= limit_) continue;
      offer({turn.time_ns.begin, turn.length_ns(), joined_.threads[turn.thread].name});
    }
  }

  // A wait is new when it passes the limit, since it may never end.
  void look_at_waits() {
    OwnPaths paths(joined_);
    std::map<ThreadId, std::vector<Range<int64_t>>> turns;
    for (const WorkSpan& turn : find_work_spans(joined_, paths, SpanSource::kTurns).spans) {
      turns[turn.thread].push_back(turn.time_ns);
    }
    for (const ThreadId id : joined_.threads.ids()) {
      const Thread& thread = joined_.threads[id];
      thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
        if (is_waiting(span.state) && is_long(span, end_ns) &&
            span.start_ns + limit_ >= new_from_ns_ && is_stall(thread, span, turns[id])) {
          offer({span.start_ns, end_ns - span.start_ns, thread.name});
        }
      });
    }
  }

  void look_at_memory() {
    for (const Process& process : joined_.processes) {
      int64_t before = 0;
      for (const MemoryPoint& point : process.memory) {
        const int64_t bytes = resident_bytes(point.bytes);
        if (std::exchange(before, bytes) <= limit_ && point.time_ns >= new_from_ns_) {
          offer({point.time_ns, bytes, process.name});
        }
      }
    }
  }

  std::optional<Excess> largest;

 private:
  void offer(Excess excess) {
    if (excess.size > (largest ? largest->size : limit_)) largest = std::move(excess);
  }

  bool is_long(const StateSpan& span, int64_t end_ns) const {
    return span.folded_count == 0 && end_ns - span.start_ns > limit_;
  }

  // Not if the thread had no work, or mostly waits that long there, as for a timer.
  bool is_stall(const Thread& thread, const StateSpan& wait,
                std::span<const Range<int64_t>> turns) const {
    if (wait.kind == WaitKind::kIdle || wait.kind == WaitKind::kJoin) return false;
    if (wait.kind == WaitKind::kNetwork && !turns.empty()) {
      return std::ranges::any_of(turns,
                                 [&](const auto& turn) { return turn.contains(wait.start_ns); });
    }
    if (wait.kind != WaitKind::kSleep) return true;
    int64_t count = 0;
    int64_t long_count = 0;
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (!is_asleep(span.state) || span.stack != wait.stack) return;
      count += span.count();
      long_count += is_long(span, end_ns);
    });
    return long_count == 1 || long_count * 2 < count;
  }

  int64_t limit_;
  const Profile& joined_;
  const Profile& newest_;
  int64_t new_from_ns_;
};

}  // namespace

std::optional<Excess> find_new_excess(const SaveCondition& condition, const Profile& joined,
                                      const Profile& newest) {
  ExcessFinder finder(condition.limit, joined, newest);
  switch (condition.figure) {
    case SaveCondition::Figure::kSpan: finder.look_at_markers(); break;
    case SaveCondition::Figure::kTurn: finder.look_at_turns(); break;
    case SaveCondition::Figure::kWait: finder.look_at_waits(); break;
    case SaveCondition::Figure::kRss: finder.look_at_memory(); break;
  }
  return finder.largest;
}

}  // namespace sonde
