#include "agent/sampler/entry.h"

#include <utility>

#include "agent/sampler/processor.h"
#include "agent/sampler/records.h"
#include "agent/sampler/syscall_sites.h"
#include "agent/sampler/tick_signal.h"

namespace sonde::agent {
namespace {

struct Entry {
  EntryRequest request;
  stack_t signal_stack;  // that the thread is to have afterwards
};

// Only the return from a handler restores all registers, the mask and the alternate stack at once.
void signal_ourselves(SampledThread& thread) {
  siginfo_t info{};
  info.si_code = SI_QUEUE;
  info.si_ptr = &thread;
  system_call(SYS_rt_tgsigqueueinfo, sampled_process.pid, own_tid(), kTickSignal, &info);
}

// An earlier recording may have left us here, or in the process that this one is a copy of.
bool join(int32_t channel_id) {
  if (const ChannelLease channel{}) {
    return sampled_process.channel_id == channel_id && is_recording_this_process();
  }
  if (sampled_process.is_sandboxed) return false;
  if (sampled_process.pid != own_pid()) forget_threads_of_parent(nullptr);
  leave_recording();
  return join_recording(channel_id);
}

void enter(const EntryRequest& request, char* stack) {
  if (!join(static_cast<int32_t>(request.channel_id))) return;
  sampled_process.has_threads = true;
  forget_ended_threads();
  SampledThread* thread = find_thread(own_tid());
  if (!thread && !(thread = take_thread())) return;
  unmap_array(std::exchange(thread->entry_stack, stack), kEntryStackBytes);
  if (request.stack_end != 0) thread->stack_end = request.stack_end;
  adapt_tick_signal();
  claim_tick_signal();
  patch_syscall_sites(std::span(request.syscall_sites).first(request.syscall_site_count));

  // The thread may have been on an alternate stack of its own, so our signal must not use that.
  Entry entry{request};
  const stack_t none{.ss_flags = SS_DISABLE};
  if (system_call(SYS_sigaltstack, &none, &entry.signal_stack) != 0) return;
  if (entry.signal_stack.ss_flags & SS_DISABLE) entry.signal_stack = thread->own_stack;
  note_signal_stack(*thread, entry.signal_stack);
  // It is in a handler there, which will put the mask back when it returns.
  if (sampled_process.has_small_signal_stack &&
      request.registers[host::kEntrySpIndex] - address_of(entry.signal_stack.ss_sp) <
          entry.signal_stack.ss_size) {
    entry.request.signal_mask |= kTickSignalBit;
  }
  thread->start[0] = &entry;
  signal_ourselves(*thread);
  thread->start[0] = nullptr;
  system_call(SYS_sigaltstack, &entry.signal_stack, nullptr);
}

}  // namespace

void return_from_entry(SampledThread& thread, ucontext_t& context) {
  const Entry& entry = *static_cast<const Entry*>(thread.start[0]);
  set_registers(context, entry.request.registers);
  *reinterpret_cast<uint64_t*>(&context.uc_sigmask) = entry.request.signal_mask;
  context.uc_stack = entry.signal_stack;
  thread.tid = own_tid();
  update_timer(thread);
  if (const ChannelLease channel{}) send_thread(*channel, thread);
}

}  // namespace sonde::agent

void sonde_enter(const sonde::EntryRequest* request, char* stack) {
  sonde::agent::enter(*request, stack);
}
