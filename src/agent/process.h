#pragma once

#include <dlfcn.h>
#include <link.h>

#include "agent/channel.h"
#include "agent/hook.h"
#include "base/address.h"

namespace sonde::agent {

// What the hooks need to know about the process. It is all false and null outside a recording.
struct ProcessState {
  bool has_started = false;  // whether or not it found a recording
  bool is_recording = false;
  bool counts_heap = false;
  bool counts_copies = false;
  bool counts_events = false;
  bool counts_accesses = false;
  bool watches_bytes = false;  // for copies or for accesses
  bool has_python = false;
  bool is_attached = false;  // loaded into a running process, and not preloaded
  std::atomic<bool> has_unrouted_objects = false;
  uint64_t sampling_mask = 0;  // all ones while blocks are sampled
  uint64_t loader_bytes = 0;   // the size of `loader_code`
  Channel* channel = nullptr;
  int channel_id = -1;
  char** arguments = nullptr;  // null before our constructor has run
  uint64_t allowance_bytes = 0;
  const r_debug* loader = nullptr;
  // These two are glibc's, from 2.32 and from 2.35 on.
  const char* single_threaded = "";
  decltype(_dl_find_object)* find_object = nullptr;
  Range<uint64_t> loader_code{};
  Range<uint64_t> libc_code{};
  Range<uint64_t> own_code{};
  Range<uint64_t> python_code{};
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
  uint32_t serial = 0;           // 0 until it has one; the kernel reuses tids
  uint64_t bytes_to_sample = 0;  // until the next; 0 before the first is drawn
  uint64_t random_state = 0;
};

[[gnu::visibility("hidden")]] extern constinit ProcessState process;
extern constinit thread_local ThreadState this_thread;

// Gives the thread its serial, and arranges to be told of its end.
void notice_this_thread();

// Before glibc 2.34, libpthread takes the first place among the constructors, and ours comes late.
void start_before_constructor();

// Null if it is closed, or of another release. With `place`, it replaces what is mapped there.
Channel* attach_channel(int id, void* place = nullptr);
// Announces the process on `process.channel`. Counting is yet to start. False if it cannot.
bool start_recording();
bool has_sanitizer();

// For when sonde has gone. The hooks then only pass calls on.
void stop_recording();

}  // namespace sonde::agent
