#include "source/proc/blocked_thread_watcher.h"

#include <fmt/format.h>
#include <unistd.h>

namespace sonde {
namespace {

// The read mostly ends much sooner, at the end of the stack.
constexpr size_t kStackBytes = 512 * kKiB;
// Waits that are shorter than this often end just while their stack is read.
constexpr int64_t kShortWaitNs = 500 * kNsPerUs;
// A shorter wait would be over before the frames of an interpreter are read.
constexpr int64_t kRuntimeFramesReadNs = 100 * kNsPerUs;
// Looking at a thread that switches this fast takes many tries, and slows it down.
constexpr int64_t kFleetingWaitNs = 20 * kNsPerUs;
constexpr int64_t kLongestRecordDelayNs = 3 * kNsPerMs;
// Of a short wait, only this much of the stack has to be read before it ends.
constexpr size_t kInnerStackBytes = 4 * kKiB;
// A thread of short waits is often awake when we look, or wakes during the copy.
constexpr int kMostTriesForShortWaits = 16;
constexpr int kRepeatedCopies = 12;
// Short waits have a smaller budget. A thread of fleeting ones is held to it only once a few copies
// have fitted, or it seems that none will.
constexpr int64_t kFewestFittedCopies = 4;
constexpr int64_t kMostTriedCopies = 1000;

std::optional<BlockedCall> read_call(const UniqueFd& file) {
  char text[256];
  const ssize_t size = pread(file.get(), text, sizeof text, 0);
  const std::optional<BlockedCall> call =
      size > 0 ? parse_blocked_call({text, static_cast<size_t>(size)}) : std::nullopt;
  return call && call->pc != 0 ? call : std::nullopt;
}

}  // namespace

UniqueFd open_call_file(int32_t tid) {
  return UniqueFd(open(fmt::format("/proc/{}/syscall", tid).c_str(), O_RDONLY | O_CLOEXEC));
}

// A long wait is the easiest to catch, but its stack will not stand in for the fleeting ones.
void BlockedThreadWatcher::Watched::judge_copies(int64_t woken_ns) {
  bool has_fitted = false;
  std::erase_if(unjudged_copies_ns, [&](const Range<int64_t>& copy) {
    has_fitted |= copy.begin >= last_switch_ns && copy.end <= woken_ns;
    return copy.begin < woken_ns;
  });
  if (has_fitted && woken_ns - last_switch_ns < kFleetingWaitNs) ++fitted_count;
}

bool BlockedThreadWatcher::Watched::lacks_fitted_copies() const {
  return last_wait_ns < kFleetingWaitNs && fitted_count < kFewestFittedCopies &&
         tried_count < kMostTriedCopies;
}

void BlockedThreadWatcher::on_switch(int32_t pid, int32_t tid, int64_t time_ns,
                                     bool goes_to_sleep) {
  Watched& thread = threads_[tid];
  if (time_ns < thread.last_switch_ns) return;
  if (thread.is_asleep) thread.last_wait_ns = time_ns - thread.last_switch_ns;
  if (thread.is_asleep && !thread.unjudged_copies_ns.empty()) thread.judge_copies(time_ns);
  thread.pid = pid;
  thread.last_switch_ns = time_ns;
  thread.is_asleep = goes_to_sleep;
  enqueue(tid, thread);
}

void BlockedThreadWatcher::enqueue(int32_t tid, Watched& thread) {
  if (thread.is_asleep && !std::exchange(thread.is_queued, true)) queue_.push_back(tid);
}

void BlockedThreadWatcher::look_again_at(int32_t pid) {
  for (auto& [tid, thread] : threads_) {
    if (thread.pid == pid) enqueue(tid, thread);
  }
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
  std::vector<int32_t> put_off;
  for (; !queue_.empty() && budget_.allows_work(); queue_.pop_front()) {
    const auto entry = threads_.find(queue_.front());
    if (entry == threads_.end()) continue;
    Watched& thread = entry->second;
    thread.is_queued = false;
    // What the records say of a thread of short waits is long out of date.
    if (!thread.is_asleep && thread.last_wait_ns >= kShortWaitNs) continue;
    // Its present wait may be the long one that follows many short ones.
    if (thread.is_asleep && probes_.now_ns() - thread.last_switch_ns > kLongestRecordDelayNs) {
      thread.last_wait_ns = INT64_MAX;
    }
    bool is_done = false;
    const auto work = [&] { budget_.spend([&] { is_done = look_at(entry->first, thread); }); };
    if (thread.last_wait_ns >= kShortWaitNs || thread.lacks_fitted_copies()) {
      work();
    } else if (short_wait_budget_.allows_work()) {
      short_wait_budget_.spend(work);
    }
    if (!is_done) put_off.push_back(entry->first);
  }
  for (const int32_t tid : put_off) enqueue(tid, threads_[tid]);
}

bool BlockedThreadWatcher::look_at(int32_t tid, Watched& thread) {
  errno = 0;
  const UniqueFd file = probes_.open_call(tid);
  buffer_.resize(kStackBytes);
  const std::optional<Sighting> seen = !file ? std::nullopt
                                       : thread.last_wait_ns < kShortWaitNs
                                           ? see_short_wait(file, tid, thread.last_sp)
                                           : see_long_wait(file, tid);
  if (!seen) {
    if (errno == EPERM) {
      diagnostics_.note(
          "Some waits have no stacks: reading them needs the permission to ptrace, which "
          "kernel.yama.ptrace_scope may deny.");
    }
    return true;
  }
  const bool may_wait_long =
      thread.last_wait_ns >= kRuntimeFramesReadNs ||
      (thread.is_asleep && seen->end_ns - thread.last_switch_ns >= kRuntimeFramesReadNs);
  const std::string runtime_frames = probes_.read_runtime_frames && may_wait_long
                                         ? probes_.read_runtime_frames(thread.pid, tid)
                                         : "";
  const int64_t read_end_ns = runtime_frames.empty() ? seen->end_ns : probes_.now_ns();
  WaitKind kind = probes_.classify(seen->call, thread.pid, tid);
  if (kind == WaitKind::kIdle && joins_crowd(tid, thread, seen->call)) kind = WaitKind::kCrowded;
  Registers registers;
  registers.set(stack_pointer_number(arch_), seen->call.sp);
  registers.set(program_counter_number(arch_), seen->call.pc);
  const Bytes stack = Bytes(buffer_).first(seen->stack_bytes);
  const auto report = [&](int64_t start_ns, int64_t end_ns, const std::string& frames = "") {
    const BlockedEvent blocked{.kind = kind, .read_duration_ns = end_ns - start_ns};
    observations_.add({.time_ns = start_ns, .pid = thread.pid, .tid = tid, .body = blocked},
                      registers, {stack.begin(), stack.end()}, frames);
    if (thread.lacks_fitted_copies()) {
      thread.unjudged_copies_ns.push_back({start_ns, end_ns});
      ++thread.tried_count;
    }
  };
  report(seen->start_ns, read_end_ns, runtime_frames);
  // A copy seldom starts and ends within a fleeting wait. So it is repeated: if a later copy has
  // the same bytes and does lie within a wait, the first copy is that wait's stack.
  for (int copies = 0; thread.last_wait_ns < kFleetingWaitNs && copies < kRepeatedCopies;
       ++copies) {
    std::array<uint8_t, kInnerStackBytes> room;
    const int64_t start_ns = probes_.now_ns();
    const Bytes again = probes_.read_memory(tid, seen->call.sp, room);
    const int64_t end_ns = probes_.now_ns();
    if (!again.empty() && as_text(stack).starts_with(as_text(again))) report(start_ns, end_ns);
  }
  if (awaited_descriptor(seen->call) || (awaited_word(seen->call) && kind != WaitKind::kJoin)) {
    read_target(file, thread.pid, tid);
  }
  if (const std::optional<uint64_t> address = address_of_holder(seen->call)) {
    read_holder(
        lock_waiters_.emplace_back(LockWaiter{thread.pid, tid, thread.last_switch_ns, *address}));
  }
  return may_wait_long;
}

// The call is read again: the next wait may have the same stack, and another descriptor.
void BlockedThreadWatcher::read_target(const UniqueFd& file, int32_t pid, int32_t tid) {
  const int64_t start_ns = probes_.now_ns();
  const std::optional<BlockedCall> call = read_call(file);
  if (!call) return;
  const auto report = [&](TargetEvent target, int64_t end_ns, std::string name = "") {
    target.read_duration_ns = end_ns - start_ns;
    observations_.add({start_ns, pid, tid, kUnknownCpu, target}, {}, {}, std::move(name));
  };
  if (const std::optional<uint64_t> word = awaited_word(*call)) {
    return report({.lock_address = *word}, probes_.now_ns());
  }
  const std::optional<DescriptorPlace> place = awaited_descriptor(*call);
  if (!place) return;
  auto fd = static_cast<int32_t>(place->value);
  if (place->is_address) {
    std::array<uint8_t, sizeof fd> word{};
    if (probes_.read_memory(tid, place->value, word).size() != sizeof fd) return;
    fd = load_unaligned<int32_t>(word.data());
  }
  const std::string link = probes_.read_link(tid, fd);
  const int64_t end_ns = probes_.now_ns();
  if (std::optional<WaitTarget> target = descriptor_names_.name(tid, fd, link)) {
    report({.is_inbound = target->is_inbound}, end_ns, std::move(target->name));
  }
}

// The thread that was there first is told of too.
bool BlockedThreadWatcher::joins_crowd(int32_t tid, const Watched& thread,
                                       const BlockedCall& call) {
  constexpr size_t kMostWords = 4096;
  const std::optional<uint64_t> word = awaited_word(call);
  if (!word) return false;
  if (latest_sleepers_.size() > kMostWords) latest_sleepers_.clear();
  const auto [earlier_tid, asleep_since_ns] =
      std::exchange(latest_sleepers_[{thread.pid, *word}], {tid, thread.last_switch_ns});
  const auto earlier = threads_.find(earlier_tid);
  if (earlier_tid == tid || earlier == threads_.end() || !earlier->second.is_asleep ||
      earlier->second.last_switch_ns != asleep_since_ns) {
    return false;
  }
  // What the records say of it may be out of date.
  const int64_t now_ns = probes_.now_ns();
  const std::optional<BlockedCall> its_call = read_call(probes_.open_call(earlier_tid));
  if (!its_call || awaited_word(*its_call) != word) return false;
  observations_.add({.time_ns = now_ns,
                     .pid = thread.pid,
                     .tid = earlier_tid,
                     .body = BlockedEvent{.kind = WaitKind::kCrowded, .has_stack = false}});
  return true;
}

std::optional<BlockedThreadWatcher::Sighting> BlockedThreadWatcher::see_long_wait(
    const UniqueFd& file, int32_t tid) {
  const int64_t start_ns = probes_.now_ns();
  const std::optional<BlockedCall> call = read_call(file);
  if (!call) return std::nullopt;
  const size_t size = probes_.read_memory(tid, call->sp, buffer_).size();
  return Sighting{*call, size, start_ns, probes_.now_ns()};
}

// Such a wait may be over in a few microseconds. So the copy comes first, from where the thread
// slept before, and the call that is read straight after says whether that was the right place.
std::optional<BlockedThreadWatcher::Sighting> BlockedThreadWatcher::see_short_wait(
    const UniqueFd& file, int32_t tid, uint64_t& sp) {
  const std::span<uint8_t> buffer(buffer_);
  for (int tries = 0; tries < kMostTriesForShortWaits; ++tries) {
    const int64_t start_ns = probes_.now_ns();
    size_t size = sp == 0 ? 0 : probes_.read_memory(tid, sp, buffer.first(kInnerStackBytes)).size();
    const int64_t end_ns = probes_.now_ns();
    const std::optional<BlockedCall> call = read_call(file);
    if (!call || std::exchange(sp, call->sp) != call->sp) continue;
    if (size == kInnerStackBytes) {
      size += probes_.read_memory(tid, sp + size, buffer.subspan(size)).size();
    }
    return Sighting{*call, size, start_ns, end_ns};
  }
  return std::nullopt;
}

void BlockedThreadWatcher::read_holder(LockWaiter& waiter) {
  std::array<uint8_t, sizeof(int32_t)> word{};
  probes_.read_memory(waiter.tid, waiter.holder_address, word);
  const auto holder_tid = load_unaligned<int32_t>(word.data());
  if (holder_tid <= 0 || std::exchange(waiter.holder_tid, holder_tid) == holder_tid) return;
  observations_.add({.time_ns = probes_.now_ns(),
                     .pid = waiter.pid,
                     .tid = waiter.tid,
                     .body = HolderEvent{holder_tid}});
}

}  // namespace sonde
