#include "agent/sampler/sampled_process.h"

#include <sys/shm.h>

#include "agent/sampler/sampled_thread.h"

namespace sonde::agent {

constinit SampledProcess sampled_process{};

ChannelLease::ChannelLease() {
  ++sampled_process.channel_users;
  if (sampled_process.is_recording && sampled_process.channel->is_open()) {
    channel_ = sampled_process.channel;
  }
}

bool join_recording(int32_t channel_id) {
  shmid_ds segment{};
  if (system_call(SYS_shmctl, channel_id, IPC_STAT, &segment) != 0 ||
      segment.shm_segsz < sizeof(SampleChannel)) {
    return false;
  }
  auto* channel = attach_segment<SampleChannel>(channel_id, segment.shm_segsz);
  if (!channel) return false;
  if (channel->magic != kSampleChannelMagic || !channel->is_open() || is_traced(*channel)) {
    system_call(SYS_shmdt, channel);
    return false;
  }
  sampled_process.channel = channel;
  sampled_process.channel_id = channel_id;
  sampled_process.pid = own_pid();
  sampled_process.pid_namespace = pid_namespace_of_caller(*channel);
  sampled_process.is_attached = sampled_process.is_recording = true;
  return true;
}

void leave_recording() {
  sampled_process.is_recording = false;
  update_all_timers();
  if (sampled_process.channel_users == 0 && sampled_process.is_attached.exchange(false)) {
    system_call(SYS_shmdt, sampled_process.channel);
  }
}

// The segment has its creator's pid as the caller would see it. That is far cheaper than /proc.
uint64_t pid_namespace_of_caller(const SampleChannel& channel) {
  shmid_ds segment{};
  system_call(SYS_shmctl, sampled_process.channel_id, IPC_STAT, &segment);
  if (segment.shm_cpid == channel.reader_pid) return 0;
  const uint64_t inode = inode_of("/proc/self/ns/pid");
  return inode != 0 ? inode : UINT64_MAX;
}

bool is_traced(const SampleChannel& channel) {
  if (!channel.has_tracers) return false;
  std::array<char, 256> buffer;
  const std::string_view status = ReadOnlyFile("/proc/thread-self/status").read_at(0, buffer);
  return !status.empty() && status.find("\nTracerPid:\t0\n") == std::string_view::npos;
}

}  // namespace sonde::agent
