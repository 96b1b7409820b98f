#include "agent/allocation.h"
#include "agent/python_stacks.h"
#include "agent/routing.h"

// The entry of `sonde heap --pid`. The agent is never unloaded, since a thread may always be about
// to call a hook. Between recordings it keeps none of sonde's memory.

namespace sonde::agent {
namespace {

using Result = Mailbox::Result;

bool has_left = true;

Result leave(Mailbox& mailbox) {
  if (has_left) return Result::kLeft;
  if (!reader_has_gone()) return Result::kRecordedAlready;
  stop_recording();
  route_to_allocator(mailbox);
  unhook_python();
  if (!empty_recorder_pool()) return Result::kStillBusy;
  forget_samples();
  detach_lane_bank();
  // The place stays ours, so that a thread that is late finds memory there.
  system_call(SYS_mmap, process.channel, sizeof(Channel), PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  has_left = true;
  return Result::kLeft;
}

Result join(Mailbox& mailbox) {
  if (has_sanitizer()) return Result::kSanitizer;
  if (!find_routes()) return Result::kOwnAllocator;
  Channel* channel = attach_channel(static_cast<int>(mailbox.channel_id), process.channel);
  if (!channel) return Result::kNoChannel;
  process.channel = channel;
  has_left = false;
  if (!start_recording()) return Result::kNoMemory;
  route_to_hooks(mailbox);
  if (channel->reads_interpreters) hook_python();
  process.counts_heap = true;
  return Result::kAttached;
}

}  // namespace

SONDE_EXPORT(Result, sonde_attach_1, Mailbox* mailbox) {
  // A preloaded agent has changed libc's symbols, and cannot leave.
  if (!process.is_attached) return Result::kRecordedAlready;
  // Unlike a flag, this is free in the child of a fork.
  static std::atomic<long> entered_pid;
  const long pid = system_call(SYS_getpid);
  if (entered_pid.exchange(pid) == pid) return Result::kStillBusy;
  Result result = leave(*mailbox);
  if (result == Result::kLeft && mailbox->channel_id != Mailbox::kLeave) result = join(*mailbox);
  entered_pid = 0;
  return result;
}

}  // namespace sonde::agent
