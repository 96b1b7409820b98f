#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "ingest/address_space.h"
#include "ingest/cpu_account.h"
#include "model/task.h"

// What is known about tasks while their events stream by.

namespace sonde {

struct ProcessState {
  ProcessId id;
  int32_t pid = 0;
  std::string arguments_in_name;              // each after a space
  const ProcessState* forked_from = nullptr;  // until it calls exec
  AddressSpace code;
  HashMap<RuntimeAddress, FrameId> generated_frames;
  HashMap<RuntimeAddress, FrameId> frames_by_stand_in;
  size_t live_threads = 0;
  size_t sample_count = 0;
  int64_t next_title_ns = 0;  // when to read it again
  bool is_older_than_recording = false;
  bool has_own_heap = false;
  bool has_read_runtime = false;
  bool has_children = false;  // since its last exec

  void use_runtime(std::shared_ptr<JitRuntime> runtime) {
    code.use_runtime(std::move(runtime));
    frames_by_stand_in = {};
  }
};

// A frame of one stack, and where it lay.
struct PlacedFrame {
  RuntimeAddress address;
  uint64_t sp = 0;
  StackId stack;  // that ends in it
};

// A thread's previous stack. The next one mostly has the same outer frames.
struct StackMemo {
  std::vector<PlacedFrame> entries;  // outermost first
  StackId root;
  uint64_t code_version = 0;
};

// What is known of a thread's next switch, or of its present wait.
struct ScheduleAccount {
  std::optional<RunState> next_state;
  StackId next_stack;
  std::optional<int64_t> woken_at_ns;  // although it is still on a CPU
  ThreadId waker;
  bool woke_while_leaving = false;
  bool stack_has_runtime_frames = false;
  int64_t stack_is_good_from_ns = 0;  // if the wait ends sooner, its stack was torn
  int64_t target_is_good_from_ns = 0;
};

struct ThreadState {
  ThreadId id;
  ProcessState* process = nullptr;
  bool has_ended = false;
  int64_t minor_fault_total = 0;  // the task's latest, with those of its tracks before an exec
  // A trace names threads alone, and each then has a process of its own until more is known.
  bool process_is_guessed = false;
  ProcessState* shares_memory_with = nullptr;
  bool is_named = false;
  StackMemo memo;
  CpuAccount cpu;
  ScheduleAccount schedule;
};

// The tasks that live on from one window of a recording into the next, by their earlier ids.
struct Survivors {
  std::map<ProcessId, ProcessState*> processes;
  std::map<ThreadId, ThreadState*> threads;
};

}  // namespace sonde
