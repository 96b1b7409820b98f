#pragma once

#include <optional>
#include <string_view>

#include "base/text.h"
#include "event/event.h"

// What each tracepoint means, whether its fields come from a binary record or from a line of text.

namespace sonde {

enum class Tracepoint : uint8_t {
  kSwitch,
  kWaking,
  kWakeup,
  kWakeupNew,
  kFault,
  kRss,
  kFork,
  kNewTask,
  kExec,
  kRename
};

inline std::optional<Tracepoint> tracepoint_named(std::string_view name) {
  constexpr std::array<std::string_view, 10> kNames = {
      "sched_switch", "sched_waking",       "sched_wakeup", "sched_wakeup_new",   "page_fault_user",
      "rss_stat",     "sched_process_fork", "task_newtask", "sched_process_exec", "task_rename"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Tracepoint>(i);
  }
  return std::nullopt;
}

// The fields that we read, of any of them.
enum class Field : uint8_t {
  kPrevName,
  kPrevState,
  kNextName,
  kNextTid,
  kName,
  kTid,
  kChildTid,
  kCloneFlags,
  kFileName,
  kNewName,
  kSpaceId,
  kIsOwnSpace,
  kPart,
  kSize,
  kPrevTid
};
inline constexpr std::array<std::string_view, 15> kFieldNames = {
    "prev_comm", "prev_state", "next_comm",   "next_pid", "comm",
    "pid",       "child_pid",  "clone_flags", "filename", "newcomm",
    "mm_id",     "curr",       "member",      "size",     "prev_pid"};

// `event` comes with the time, the CPU and the thread that hit the tracepoint, and gets its
// meaning. Returns false if it has none. `fields` has `has`, `number` and `text` for a Field, and
// `state()` and `in_interrupt()`.
template <class Fields>
bool interpret_tracepoint(Tracepoint tracepoint, Fields& fields, Event& event) {
  constexpr int64_t kCloneThread = 0x10000;
  constexpr int64_t kLargestRssBytes = int64_t{1} << 48;
  const auto tid = [&](Field field) { return static_cast<int32_t>(fields.number(field)); };
  const auto wake = [&](WakeEvent::Stage stage) {
    return WakeEvent{stage, tid(Field::kTid), fields.text(Field::kName), fields.in_interrupt()};
  };
  switch (tracepoint) {
    case Tracepoint::kSwitch:
      event.body = HandoverEvent{fields.state(), fields.text(Field::kPrevName),
                                 tid(Field::kNextTid), fields.text(Field::kNextName)};
      break;
    case Tracepoint::kWaking: event.body = wake(WakeEvent::Stage::kBegun); break;
    case Tracepoint::kWakeup: event.body = wake(WakeEvent::Stage::kDone); break;
    case Tracepoint::kWakeupNew: event.body = wake(WakeEvent::Stage::kOfNewThread); break;
    case Tracepoint::kFault: event.body = FaultEvent{}; break;
    case Tracepoint::kRss: {
      const int64_t part = fields.number(Field::kPart);
      const int64_t bytes = fields.number(Field::kSize);
      if (part < kFileMemory || part > kSharedMemory || bytes < 0 || bytes > kLargestRssBytes) {
        return false;
      }
      // Android's early version has no id, and speaks only of the current task's memory.
      const bool has_id = fields.has(Field::kSpaceId);
      event.body = RssEvent{
          static_cast<uint32_t>(has_id ? fields.number(Field::kSpaceId) : event.tid),
          !has_id || fields.number(Field::kIsOwnSpace) != 0, static_cast<MemoryPart>(part), bytes};
      break;
    }
    case Tracepoint::kFork:
    case Tracepoint::kNewTask:
      event.body = ForkEvent{.parent_pid = kUnknownTask,
                             .parent_tid = event.tid,
                             .is_thread = (fields.number(Field::kCloneFlags) & kCloneThread) != 0};
      event.tid = tid(tracepoint == Tracepoint::kFork ? Field::kChildTid : Field::kTid);
      break;
    case Tracepoint::kExec:
      event.body = NameEvent{
          base_name(fields.text(Field::kFileName)).substr(0, kLongestTaskNameBytes), true};
      break;
    case Tracepoint::kRename:
      event.body = NameEvent{fields.text(Field::kNewName)};
      if (fields.has(Field::kTid)) event.tid = tid(Field::kTid);
      break;
  }
  return true;
}

}  // namespace sonde
