#pragma once

#include <array>
#include <cstdint>

// How sonde gets the agent into a running process, without stopping it. It points the program's
// slots for malloc and its kin at a stub, and so borrows a thread at a moment at which it was about
// to call the allocator, and is therefore not inside it. The stub has the agent loaded and its
// entry called with this struct, and goes on to the function that was meant.

namespace sonde {

inline constexpr std::array kBorrowedFunctions = {"malloc",         "calloc", "realloc",
                                                  "posix_memalign", "_Znwm",  "_Znam"};
// Its number changes with the struct.
inline constexpr std::array<char, 16> kAttachEntry = {"sonde_attach_1"};

// source/heap/borrowing_stub.cc has the offsets of its fields.
struct Mailbox {
  enum class State : uint32_t { kIdle, kRequested, kRunning, kDone };
  enum class Result : uint32_t {
    kNotLoaded,
    kAttached,
    kLeft,
    kRecordedAlready,
    kStillBusy,  // a thread is still in a hook of the last recording
    kNoChannel,
    kNoMemory,
    kOwnAllocator,
    kSanitizer,
  };
  static constexpr int64_t kLeave = -1;

  State state;
  Result result;
  int64_t channel_id;      // or kLeave
  uint64_t error_address;  // of what dlerror returned
  // What the slots held. The agent treats these as slots too, and sonde then puts them back.
  std::array<uint64_t, kBorrowedFunctions.size()> targets;
};

}  // namespace sonde
