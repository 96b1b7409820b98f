#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/thread_states.h"

namespace sonde {

// What /proc/TID/syscall says of a thread that is off the CPU.
struct BlockedCall {
  int64_t number = -1;  // -1 if it is in no system call
  std::array<uint64_t, 6> arguments{};
  uint64_t sp = 0;
  uint64_t pc = 0;

  bool operator==(const BlockedCall&) const = default;
};

// Nothing if the thread is running.
std::optional<BlockedCall> parse_blocked_call(std::string_view text);

// Looks at the descriptor that the call reads or writes, if it has one.
WaitKind classify_call(const BlockedCall& call, int32_t pid, int32_t tid);

// The address of the futex that the call waits on, if it does.
std::optional<uint64_t> awaited_word(const BlockedCall& call);

// Where to find the one descriptor that a call waits on.
struct DescriptorPlace {
  uint64_t value = 0;
  bool is_address = false;  // of the descriptor, in the caller's memory
};
std::optional<DescriptorPlace> awaited_descriptor(const BlockedCall& call);

// Where to read the tid of the thread that holds the lock that the call waits for, if it is a lock
// that records one.
std::optional<uint64_t> address_of_holder(const BlockedCall& call);

}  // namespace sonde
