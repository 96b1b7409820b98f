#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace sonde {

// What the scheduler has a thread doing. It is in exactly one of these at a time.
enum class RunState : uint8_t {
  kRunning,
  kWoken,      // runnable after a wake-up, or new, and not yet on a CPU
  kPreempted,  // runnable, and taken off its CPU
  kSleeping,   // the kernel's S; also D, where the recording cannot tell the two apart
  kBlocked,    // D
  kOther,      // stopped, traced, parked, or an idle kernel thread
  kUnknown,    // events were lost
  kEnded,
};

constexpr bool is_asleep(RunState state) {
  return state == RunState::kSleeping || state == RunState::kBlocked || state == RunState::kOther;
}
constexpr bool is_runnable(RunState state) {
  return state == RunState::kWoken || state == RunState::kPreempted;
}
constexpr bool is_waiting(RunState state) { return is_asleep(state) || is_runnable(state); }

// What a thread waits for.
enum class WaitKind : uint8_t {
  kOther,
  kLock,
  kDisk,
  kNetwork,  // or a pipe, or a terminal
  kSleep,
  kChild,
  kPageFault,
  kCpu,
  kIdle,  // for work: a condition variable, a semaphore, a signal
  kJoin,
  kPoll,     // on several descriptors: kIdle or kNetwork, once it is known who waits
  kCrowded,  // as kIdle, and another thread was seen to wait on the same word: kIdle or kLock
};

constexpr bool is_idle(WaitKind kind) { return kind == WaitKind::kIdle || kind == WaitKind::kJoin; }

// What a thread waits on: a file, a socket's peer, a pipe or a lock.
struct WaitTarget {
  std::string name;
  bool is_inbound = false;  // a socket that listens, or that was accepted

  bool operator==(const WaitTarget&) const = default;
};
// The name of a lock starts with this, and goes on with its variable or its address.
inline constexpr std::string_view kLockTargetPrefix = "lock ";

// A process's pages, in the kernel's order.
enum MemoryPart : uint8_t { kFileMemory, kAnonymousMemory, kSwapMemory, kSharedMemory };
using MemoryBytes = std::array<int64_t, 4>;

constexpr int64_t resident_bytes(const MemoryBytes& parts) {
  return parts[kFileMemory] + parts[kAnonymousMemory] + parts[kSharedMemory];
}

}  // namespace sonde
