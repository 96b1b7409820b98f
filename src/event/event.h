#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/address.h"
#include "base/arch.h"
#include "base/bytes.h"
#include "event/heap_events.h"
#include "event/memory_events.h"
#include "event/schedule_events.h"
#include "event/source_info.h"

namespace sonde {

// Views inside an event are valid only during the call that delivers it.

// CPU time that is known to have been used, but not by which code.
enum class Stackless : uint8_t { kNo, kUnseen, kInKernel };

enum class CallerCoverage : uint8_t {
  kRecorded,
  kCut,          // the user chain ends before the root
  kNotRecorded,  // there is at most the sampled instruction
};

struct SampleEvent {
  uint32_t event_index = 0;  // into SourceInfo::events
  uint64_t period = 0;       // how many occurrences this sample stands for
  uint32_t count = 1;        // of the event's samples, if it takes the place of several
  // Innermost first: an instruction address, then return addresses.
  std::span<const uint64_t> kernel_chain;
  std::span<const uint64_t> user_chain;
  // If set, the user stack is unwound from these and `user_stack`, and `user_chain` only helps
  // where that ends.
  const Registers* user_registers = nullptr;
  Bytes user_stack;                 // upwards from the stack pointer
  std::string_view runtime_frames;  // of the same moment, as runtimes/frame_list.h has them
  CallerCoverage callers = CallerCoverage::kRecorded;
  bool is_kept = true;          // else it only brings the stack for another event
  bool shows_activity = false;  // it is an ActivityEvent too
  Stackless stackless = Stackless::kNo;
  Bytes raw;  // a tracepoint's record
  // In place of addresses: a row of the profile's stacks, from a file that has only names.
  std::optional<uint32_t> named_stack;
};

// A look at a thread that is asleep.
struct BlockedEvent {
  WaitKind kind = WaitKind::kOther;
  SampleEvent stack{.is_kept = false};
  int64_t read_duration_ns = 0;
  bool has_stack = true;  // else it only tells more of a wait that was seen before
};

// The thread slept for this long: until the event's time, or without one, in all.
struct OffCpuEvent {
  SampleEvent stack{.is_kept = false};
  int64_t duration_ns = 0;
};

// Comes last. More events wanted a hardware counter than there are, so they took turns.
struct MultiplexEvent {
  uint32_t event_index = 0;
  double counted_share = 1;  // of the time
};

struct MappingEvent {
  Range<RuntimeAddress> range;
  FileOffset file_offset;
  std::string_view path;
  bool executable = true;
  bool in_kernel = false;
  // What tells this file from another at the same path. Each is empty or 0 if unknown.
  std::string_view build_id;  // in hex
  uint64_t inode = 0;
  uint64_t inode_generation = 0;
};

class JitRuntime;

// From now on, the process's runtime can be asked about its frames.
struct RuntimeEvent {
  std::shared_ptr<JitRuntime> runtime;
};

// A new thread, or a new process if the event's pid differs from `parent_pid`.
struct ForkEvent {
  int32_t parent_pid = 0;
  int32_t parent_tid = 0;
  bool already_running = false;  // describes a task that is older than the recording
  bool is_thread = false;        // matters only where the pids are unknown
};

inline constexpr size_t kLongestTaskNameBytes = 15;

struct NameEvent {
  std::string_view name;
  bool by_exec = false;
  std::span<const std::string> arguments;  // of the new program, if they could be read
  bool is_copy_by_fork = false;            // only its accounts begin anew, as they do at an exec
};

struct ExitEvent {};

struct SwitchEvent {
  bool out = false;
  bool preempted = false;
  int32_t other_tid = -1;  // who comes or went, if the recording sees all CPUs
};

struct LossEvent {
  uint64_t records = 0;   // 0 if the number is unknown
  bool by_kernel = true;  // else we dropped samples ourselves
  bool may_hold_switches = true;
};

struct ThrottleEvent {};

inline constexpr int32_t kUnknownTask = -1;
inline constexpr int32_t kUnknownCpu = -1;

struct Event {
  int64_t time_ns = 0;  // 0 describes the state before the recording began
  int32_t pid = kUnknownTask;
  int32_t tid = kUnknownTask;
  int32_t cpu = kUnknownCpu;
  std::variant<SampleEvent, MappingEvent, ForkEvent, NameEvent, ExitEvent, SwitchEvent, LossEvent,
               ThrottleEvent, ActivityEvent, HandoverEvent, WakeEvent, BlockedEvent, HolderEvent,
               FaultEvent, RssEvent, MemoryEvent, HeapEvent, LaneEvent, TallyEvent, HeapEndEvent,
               OffCpuEvent, MultiplexEvent, MinorFaultTotalEvent, InterpretedFrameEvent,
               RuntimeEvent, TargetEvent>
      body;
};

// Receives a source's events in time order.
class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void begin(const SourceInfo& info) = 0;
  virtual void on_event(const Event& event) = 0;
};

}  // namespace sonde
