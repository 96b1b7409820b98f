#pragma once

#include <csignal>

#include "agent/sampler/sampled_process.h"

namespace sonde::agent {

// What a thread's timer counts.
//
// The kernel looks at such a timer at its own ticks, and sends the signal when the thread next
// returns to user space. So a system call is never cut short, but for io_uring_enter, which runs
// that work early. A timer of user time cannot expire inside a system call at all.
enum class TickClock : uint8_t { kNone, kUserTime, kAllTime };

struct SampledThread {
  std::atomic<bool> is_taken;
  std::atomic<TickClock> clock;
  std::atomic<uint32_t> signal_room_bytes;  // on the alternate stack that it has
  std::atomic<int32_t> tid;                 // 0 until it runs
  std::atomic<int32_t> timer_plus_1;
  uint32_t tick_count;
  uint32_t runtime_frames_bytes;  // in its last sample
  uint64_t stack_end;             // 0 if it is not known
  stack_t own_stack;     // for signals; it stays, for the next thread that takes this place
  char* entry_stack;     // on which it last came to the entry point
  void* seen_stack;      // the alternate stack that it had at its last tick
  const void* start[2];  // how it is to go on: its function and argument, or an EntryRequest

  bool is_own(const stack_t& stack) const { return stack.ss_sp == own_stack.ss_sp; }
};

// Null if there is no room.
SampledThread* take_thread();
// Null if there is none.
SampledThread* find_thread(int32_t tid);
// The thread whose timer carries this value. Null if the timer is not ours.
SampledThread* thread_of_timer(uint64_t value);

// These are for the calling thread.
void start_sampling(SampledThread& thread);
void stop_sampling(SampledThread& thread);
// It gets our signal stack, unless it has one of the program's.
void take_up_signal_stack(SampledThread& thread);
void note_signal_stack(SampledThread& thread, const stack_t& stack);

// Gives the thread the timer that it should have now. Any thread may call these.
void update_timer(SampledThread& thread);
void update_all_timers();

// In the child of a fork, which has no timers and no thread but `survivor`. That may be null.
void forget_threads_of_parent(SampledThread* survivor);
// Frees the places of those that ended without our hooks.
void forget_ended_threads();

}  // namespace sonde::agent
