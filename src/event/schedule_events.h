#pragma once

#include <cstdint>
#include <string_view>

#include "base/thread_states.h"

// What the scheduler reports. Tracepoints name threads by tid alone, so the pid of these events may
// be unknown.

namespace sonde {

// The event's thread was on the event's CPU. The tid 0 is that CPU's idle task.
struct ActivityEvent {
  std::string_view name;  // of the thread; may be empty or out of date
};

// sched_switch: the event's thread gives its CPU to another.
struct HandoverEvent {
  RunState state = RunState::kPreempted;  // in which it leaves
  std::string_view name;
  int32_t next_tid = 0;
  std::string_view next_name;
};

// The event's thread, or an interrupt on top of it, makes another runnable.
struct WakeEvent {
  enum class Stage : uint8_t {
    kBegun,  // sched_waking, always in the waker's context
    kDone,   // sched_wakeup, perhaps on the CPU of the woken thread
    kOfNewThread,
  };
  Stage stage = Stage::kBegun;
  int32_t woken_tid = 0;
  std::string_view woken_name;
  bool in_interrupt = false;
};

// What the event's thread waits on, if it sleeps throughout the reading.
struct TargetEvent {
  std::string_view name;  // empty for a lock
  uint64_t lock_address = 0;
  int64_t read_duration_ns = 0;
  bool is_inbound = false;
};

// The lock that the event's thread waits for is held by this thread.
struct HolderEvent {
  int32_t holder_tid = 0;
};

}  // namespace sonde
