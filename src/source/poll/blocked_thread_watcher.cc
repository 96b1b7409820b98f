#include "source/poll/blocked_thread_watcher.h"

#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"

namespace sonde {
namespace {

constexpr size_t kStackBytes = 64 * kKiB;
// Waits that are shorter than this often end just while their stack is read.
constexpr int64_t kShortWaitNs = 500 * kNsPerUs;

// Stops early at memory that is not mapped.
Bytes read_memory(int32_t tid, uint64_t address, std::span<uint8_t> buffer) {
  const iovec local{buffer.data(), buffer.size()};
  const iovec remote{reinterpret_cast<void*>(address),
                     buffer.size()};  // NOLINT(performance-no-int-to-ptr)
  return buffer.first(std::max<ssize_t>(process_vm_readv(tid, &local, 1, &remote, 1, 0), 0));
}

// A loop that comes round to the same wait changes a counter or two. A torn copy differs more.
bool are_alike(Bytes one, Bytes other) {
  constexpr size_t kMostChangedWords = 4;
  size_t changed_count = 0;
  for (size_t at = 0; one.size() == other.size() && at + 8 <= one.size(); at += 8) {
    if (std::memcmp(&one[at], &other[at], 8) != 0) ++changed_count;
  }
  return one.size() == other.size() && changed_count <= kMostChangedWords;
}

}  // namespace

void BlockedThreadWatcher::on_switch(int32_t pid, int32_t tid, int64_t time_ns,
                                     bool goes_to_sleep) {
  Watched& thread = threads_[tid];
  if (time_ns < thread.last_switch_ns) return;
  if (thread.is_asleep) thread.last_wait_was_short = time_ns - thread.last_switch_ns < kShortWaitNs;
  thread.pid = pid;
  thread.last_switch_ns = time_ns;
  thread.is_asleep = goes_to_sleep;
  if (goes_to_sleep && !std::exchange(thread.is_queued, true)) queue_.push_back(tid);
}

void BlockedThreadWatcher::look() {
  std::erase_if(lock_waiters_, [&](const LockWaiter& waiter) {
    const auto thread = threads_.find(waiter.tid);
    return thread == threads_.end() || thread->second.last_switch_ns != waiter.asleep_since_ns;
  });
  if (!is_busy() || !budget_.allows_work()) return;
  budget_.spend([&] {
    for (LockWaiter& waiter : lock_waiters_) read_holder(waiter);
  });
  for (; !queue_.empty() && budget_.allows_work(); queue_.pop_front()) {
    const auto entry = threads_.find(queue_.front());
    if (entry == threads_.end()) continue;
    entry->second.is_queued = false;
    if (entry->second.is_asleep) budget_.spend([&] { read_stack(entry->first, entry->second); });
  }
}

std::optional<BlockedCall> BlockedThreadWatcher::read_call(int32_t tid) {
  const UniqueFd file(open(fmt::format("/proc/{}/syscall", tid).c_str(), O_RDONLY | O_CLOEXEC));
  char text[256];
  const ssize_t size = file ? read(file.get(), text, sizeof text) : -1;
  if (size < 0 && errno == EPERM) {
    diagnostics_.note(
        "Some waits have no stacks: reading them needs the permission to ptrace, which "
        "kernel.yama.ptrace_scope may deny.");
  }
  return size > 0 ? parse_blocked_call({text, static_cast<size_t>(size)}) : std::nullopt;
}

void BlockedThreadWatcher::read_stack(int32_t tid, const Watched& thread) {
  const int64_t start_ns = monotonic_now_ns();
  const std::optional<BlockedCall> call = read_call(tid);
  if (!call || call->pc == 0) return;
  buffer_.resize(kStackBytes);
  const Bytes read = read_memory(tid, call->sp, buffer_);
  std::vector<uint8_t> stack(read.begin(), read.end());
  BlockedEvent blocked{.kind = classify_call(*call, tid)};
  // A thread that wakes meanwhile tears the copy. The switch records will show whether it did, but
  // very short waits would then never be seen. Two like readings vouch for those.
  if (thread.last_wait_was_short) {
    blocked.is_confirmed =
        read_call(tid) == call && are_alike(stack, read_memory(tid, call->sp, buffer_));
  }
  blocked.read_duration_ns = monotonic_now_ns() - start_ns;

  Registers registers;
  registers.set(stack_pointer_number(arch_), call->sp);
  registers.set(program_counter_number(arch_), call->pc);
  observations_.add({.time_ns = start_ns, .pid = thread.pid, .tid = tid, .body = blocked},
                    registers, std::move(stack));
  if (const std::optional<uint64_t> address = address_of_holder(*call)) {
    read_holder(
        lock_waiters_.emplace_back(LockWaiter{thread.pid, tid, thread.last_switch_ns, *address}));
  }
}

void BlockedThreadWatcher::read_holder(LockWaiter& waiter) {
  std::array<uint8_t, sizeof(int32_t)> word{};
  read_memory(waiter.tid, waiter.holder_address, word);
  const auto holder_tid = load_unaligned<int32_t>(word.data());
  if (holder_tid <= 0 || std::exchange(waiter.holder_tid, holder_tid) == holder_tid) return;
  observations_.add({.time_ns = monotonic_now_ns(),
                     .pid = waiter.pid,
                     .tid = waiter.tid,
                     .body = HolderEvent{holder_tid}});
}

}  // namespace sonde
