#pragma once

#include <link.h>

#include "agent/channel.h"
#include "agent/hook.h"
#include "base/address.h"

namespace sonde::agent {

// What the hooks need to know about the process. It is all false and null outside a recording.
struct ProcessState {
  bool is_recording = false;
  bool counts_heap = false;
  bool counts_copies = false;
  bool counts_events = false;
  bool counts_accesses = false;
  bool watches_bytes = false;  // for copies or for accesses
  Channel* channel = nullptr;
  uint64_t allowance_bytes = 0;
  const r_debug* loader = nullptr;
  Range<uint64_t> loader_code{};
  Range<uint64_t> libc_code{};
  Range<uint64_t> own_code{};
  uint64_t context_return_address = 0;  // of the first function of a makecontext stack
  // For programs that are started without them.
  const char* channel_setting = nullptr;  // "NAME=value"
  const char* own_path = nullptr;
};

class Recorder;

struct ThreadState {
  Recorder* recorder = nullptr;  // null while it is in use
  Recorder* last_borrowed = nullptr;
  bool is_in_allocator = false;  // whose own calls are not the program's
  bool has_ended = false;
  uint32_t serial = 0;  // 0 until it has one; the kernel reuses tids
};

extern constinit ProcessState process;
extern constinit thread_local ThreadState this_thread;

// Gives the thread its serial, and arranges to be told of its end.
void notice_this_thread();

// For when sonde has gone. The hooks then only pass calls on.
void stop_recording();

}  // namespace sonde::agent
