#pragma once

#include "agent/kernel.h"
#include "agent/sampler/sample_channel.h"

// The sampling agent lives in a program that may have any libc or none, and sonde may map it there
// without a loader. So it has no thread-local or initialised variables, and links nothing.

namespace sonde::agent {

struct SampledProcess {
  std::atomic<bool> is_recording;
  std::atomic<bool> is_attached;  // to the channel
  std::atomic<int32_t> channel_users;
  SampleChannel* channel;
  int32_t channel_id;
  int32_t pid;
  uint64_t pid_namespace;   // as in a RecordHeader
  uint64_t code_signature;  // 0 if we were not preloaded, and so have no hooks
  std::atomic<bool> uses_io_uring;
  std::atomic<bool> has_threads;
  std::atomic<bool> has_samples;
  // The program has set up an alternate stack that may have room for only one signal.
  std::atomic<bool> has_small_signal_stack;
  // It has a handler for such a stack that it may leave by longjmp, so that no mask is put back.
  std::atomic<bool> has_unshielded_handler;
  bool is_sandboxed;  // any system call of ours may be fatal
};
// Hidden, so that no code needs a relocation to find it.
[[gnu::visibility("hidden")]] extern constinit SampledProcess sampled_process;

inline int32_t own_tid() { return static_cast<int32_t>(system_call(SYS_gettid)); }
inline int32_t own_pid() { return static_cast<int32_t>(system_call(SYS_getpid)); }

// Keeps the channel mapped. It is false if the recording is over.
class ChannelLease {
 public:
  ChannelLease();
  ChannelLease(const ChannelLease&) = delete;
  ChannelLease& operator=(const ChannelLease&) = delete;
  ~ChannelLease() { --sampled_process.channel_users; }

  explicit operator bool() const { return channel_ != nullptr; }
  SampleChannel& operator*() const { return *channel_; }
  SampleChannel* operator->() const { return channel_; }

 private:
  SampleChannel* channel_ = nullptr;
};

// False in the child of a vfork, or of a fork that we did not see: our state is then not its own.
inline bool is_recording_this_process() {
  return sampled_process.is_recording && sampled_process.pid == own_pid();
}

bool join_recording(int32_t channel_id);
// Deletes the timers of all threads. Afterwards the hooks only pass calls on.
void leave_recording();

// 0 if it is sonde's own, as a RecordHeader has it.
uint64_t pid_namespace_of_caller(const SampleChannel& channel);
// Whether a debugger or strace would see our signals.
bool is_traced(const SampleChannel& channel);

}  // namespace sonde::agent
