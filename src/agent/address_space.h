#pragma once

#include "agent/kernel.h"

// What the agent maps counts against the program's RLIMIT_AS and RLIMIT_DATA, and nobody knows how
// much of those the program will yet need. So under either limit, however high, the agent keeps to
// a small allowance. Without one it takes what makes it fastest.

namespace sonde::agent {

// What memory is wanted for. The value says how many quarters of the allowance may be in use after
// it is granted, so that what only saves time leaves room for what counting depends on.
enum class Need : uint8_t {
  kOwnRecorder = 1,
  kSharedRecorder = 3,
  kTable = 4,
  kVital,  // always granted, so the caller must bound it
};

// Asks the kernel each time, since a limit can be set at any moment, also from outside.
bool has_memory_limit();

// True once, when a limit has been set since memory was granted for lack of one.
bool has_come_under_limit();

bool would_grant(size_t size_bytes, Need need);
// Only keeps the account: the caller maps and unmaps.
bool grant(size_t size_bytes, Need need);
void end_grant(size_t size_bytes);

// Zeroed. Null if the allowance or the kernel has no room.
void* take_bytes(size_t size_bytes, Need need, int more_mmap_flags);

template <class T>
T* take_array(size_t count, Need need, int more_mmap_flags = 0) {
  return static_cast<T*>(take_bytes(count * sizeof(T), need, more_mmap_flags));
}

template <class T>
void give_back_array(T* array, size_t count) {
  if (!array) return;
  unmap_array(array, count);
  end_grant(count * sizeof(T));
}

}  // namespace sonde::agent
