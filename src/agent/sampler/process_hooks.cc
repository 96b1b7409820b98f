#include <utility>

#include "agent/hook.h"
#include "agent/sampler/records.h"
#include "agent/sampler/start_up.h"

// A forked child has none of its parent's timers, and a process may end without its destructors.

namespace sonde::agent {
namespace {

void begin_child(SampledThread* thread) {
  const int32_t parent_pid = std::exchange(sampled_process.pid, own_pid());
  sampled_process.channel_users = 0;
  sampled_process.has_samples = false;
  forget_threads_of_parent(thread);
  const ChannelLease channel;
  if (!channel) return;
  sampled_process.pid_namespace = pid_namespace_of_caller(*channel);
  send_fork(*channel, parent_pid);
  if (!thread) return;
  thread->tid = sampled_process.pid;
  update_timer(*thread);
}

// `fork` returns 0 in the child.
template <class Fork>
int fork_sampled_process(Fork fork) {
  if (!is_recording_this_process()) return fork();
  SampledThread* thread = find_thread(own_tid());
  const int result = fork();
  if (result == 0 && sampled_process.is_recording && sampled_process.pid != own_pid()) {
    begin_child(thread);
  }
  return result;
}

}  // namespace

SONDE_HOOK(int, fork, void) {
  return fork_sampled_process([] { return next_fork(); });
}

SONDE_HOOK(int, _Fork, void) {
  return fork_sampled_process([] { return next__Fork(); });
}

SONDE_HOOK(int, daemon, int keeps_directory, int keeps_streams) {
  return fork_sampled_process([&] { return next_daemon(keeps_directory, keeps_streams); });
}

SONDE_HOOK(int, forkpty, int* master, char* name, const void* modes, const void* size) {
  return fork_sampled_process([&] { return next_forkpty(master, name, modes, size); });
}

SONDE_HOOK(void, _exit, int status) {
  send_last_records();
  next__exit(status);
}

}  // namespace sonde::agent
