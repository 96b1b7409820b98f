#include "agent/sampler/sampled_thread.h"

#include <algorithm>
#include <cerrno>

#include "agent/sampler/tick_signal.h"
#include "base/clock.h"

namespace sonde::agent {
namespace {

constexpr size_t kMostThreads = 4096;
// What our handler and one of the program are taken to need, and what is ample for both.
constexpr uint32_t kOwnHandlerBytes = 1024;
constexpr uint32_t kOtherHandlerBytes = 4096;
constexpr size_t kAmpleSignalStackBytes = 24 << 10;

std::atomic<size_t> used_thread_count;
constinit std::array<SampledThread, kMostThreads> threads{};

std::span<SampledThread> used_threads() { return std::span(threads).first(used_thread_count); }

// An alternate stack for the ticks of one thread. Its `ss_sp` is null on failure.
//
// A handler of the program runs on it too, if that asks for an alternate stack and the program has
// set up none. So it grows as far as the main thread's stack may, and only what it has grown to
// counts against `ulimit -v` and `mlockall`.
stack_t map_signal_stack() {
  // gVisor never grows a mapping.
  constexpr uint64_t kInitialBytes = 256 << 10;
  constexpr uint64_t kGrownBytes = 64 << 20;
  // The kernel fills the address space from the libraries on, so the gap below each stack stays
  // free. Any further away, ThreadSanitizer and MemorySanitizer would refuse to start.
  constexpr uint64_t kDistanceFromLibrariesBytes = uint64_t{256} << 30;
  static std::atomic<uint64_t> stack_count;
  const auto map_stack = [](uint64_t wanted_address, int more_flags) {
    return system_call(SYS_mmap, wanted_address, kInitialBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | more_flags, -1, 0);
  };

  const uint64_t end = (address_of(&stack_count) & -kGrownBytes) - kDistanceFromLibrariesBytes -
                       stack_count++ * kGrownBytes;
  long start = map_stack(end - kInitialBytes, MAP_GROWSDOWN);
  if (start + kInitialBytes == end) return {pointer_to<void>(end - kGrownBytes), 0, kGrownBytes};

  // The program has taken that place. A stack among other mappings needs a guard page.
  if (start >= 0) system_call(SYS_munmap, start, kInitialBytes);
  start = map_stack(0, 0);
  if (start < 0) return {};
  system_call(SYS_mprotect, start, page_bytes(), PROT_NONE);
  return {pointer_to<void>(start + page_bytes()), 0, kInitialBytes - page_bytes()};
}

TickClock wanted_clock(const SampledThread& thread) {
  const ChannelLease channel;
  if (!channel || thread.tid == 0) return TickClock::kNone;
  const uint32_t tick_bytes = channel->signal_frame_bytes + kOwnHandlerBytes;
  const uint32_t other_bytes = channel->signal_frame_bytes + kOtherHandlerBytes;
  if (thread.signal_room_bytes <
      tick_bytes + (sampled_process.has_unshielded_handler ? other_bytes : 0)) {
    return TickClock::kNone;
  }
  const uint64_t signature = sampled_process.code_signature;
  return signature != 0 && !sampled_process.uses_io_uring &&
                 channel->clearance_of(signature) == signature
             ? TickClock::kAllTime
             : TickClock::kUserTime;
}

// -1 on failure.
int32_t start_timer(SampledThread& thread, TickClock clock) {
  // A thread's clock is its inverted tid, then a bit that says so, and two for what it counts.
  const clockid_t clock_id = ~thread.tid.load() * 8 + (clock == TickClock::kUserTime ? 5 : 6);
  const ChannelLease channel;
  sigevent event{.sigev_value{.sival_ptr = &thread},
                 .sigev_signo = kTickSignal,
                 .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = thread.tid;
  int32_t timer = -1;
  if (!channel || system_call(SYS_timer_create, clock_id, &event, &timer) != 0) return -1;
  const timespec period{channel->timer_period_ns / kNsPerSecond,
                        channel->timer_period_ns % kNsPerSecond};
  const itimerspec setting{period, period};
  system_call(SYS_timer_settime, timer, 0, &setting, nullptr);
  return timer;
}

void release(SampledThread& thread) {
  thread.tid = 0;
  update_timer(thread);
  thread.is_taken = false;
}

}  // namespace

SampledThread* take_thread() {
  for (size_t i = 0; i < kMostThreads; ++i) {
    SampledThread& thread = threads[i];
    if (thread.is_taken || thread.is_taken.exchange(true)) continue;
    for (size_t used = used_thread_count; used <= i;) {
      used_thread_count.compare_exchange_weak(used, i + 1);
    }
    if (!thread.own_stack.ss_sp) thread.own_stack = map_signal_stack();
    if (thread.own_stack.ss_sp) return &thread;
    thread.is_taken = false;
    break;
  }
  return nullptr;
}

SampledThread* find_thread(int32_t tid) {
  for (SampledThread& thread : used_threads()) {
    if (thread.tid == tid) return &thread;
  }
  return nullptr;
}

SampledThread* thread_of_timer(uint64_t value) {
  return value - address_of(threads.data()) < sizeof threads ? pointer_to<SampledThread>(value)
                                                             : nullptr;
}

void note_signal_stack(SampledThread& thread, const stack_t& stack) {
  thread.seen_stack = stack.ss_sp;
  thread.signal_room_bytes =
      stack.ss_flags & SS_DISABLE ? 0 : std::min(stack.ss_size, kAmpleSignalStackBytes);
  if (thread.signal_room_bytes != 0 && thread.signal_room_bytes < kAmpleSignalStackBytes &&
      !sampled_process.has_small_signal_stack.exchange(true)) {
    shield_handlers_on_alternate_stacks();
    adapt_tick_signal();
  }
}

void take_up_signal_stack(SampledThread& thread) {
  stack_t stack{};
  system_call(SYS_sigaltstack, nullptr, &stack);
  const stack_t ours = thread.own_stack;
  if ((stack.ss_flags & SS_DISABLE) && system_call(SYS_sigaltstack, &ours, nullptr) == 0) {
    stack = ours;
  }
  note_signal_stack(thread, stack);
}

void start_sampling(SampledThread& thread) {
  take_up_signal_stack(thread);
  // A program that was started from a handler on an alternate stack has it blocked.
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &kTickSignalBit, nullptr, sizeof kTickSignalBit);
  thread.tid = own_tid();
  update_timer(thread);
}

void stop_sampling(SampledThread& thread) {
  const bool has_started = thread.tid.exchange(0) != 0;
  update_timer(thread);
  stack_t stack{};
  if (has_started) system_call(SYS_sigaltstack, nullptr, &stack);
  const stack_t none{.ss_flags = SS_DISABLE};
  // A thread that is cancelled in a handler may still be on it, and then nobody else gets it.
  if (!thread.is_own(stack) || system_call(SYS_sigaltstack, &none, nullptr) == 0) {
    release(thread);
  }
}

// It looks again afterwards, since another thread may have changed what is wanted meanwhile.
void update_timer(SampledThread& thread) {
  for (TickClock clock; (clock = wanted_clock(thread)) != thread.clock;) {
    const int32_t timer = clock == TickClock::kNone ? -1 : start_timer(thread, clock);
    const int32_t old_timer = thread.timer_plus_1.exchange(timer + 1) - 1;
    if (old_timer >= 0) system_call(SYS_timer_delete, old_timer);
    thread.clock = clock;
  }
}

void update_all_timers() {
  for (SampledThread& thread : used_threads()) update_timer(thread);
}

void forget_threads_of_parent(SampledThread* survivor) {
  for (SampledThread& thread : used_threads()) {
    thread.tid = thread.timer_plus_1 = 0;
    thread.clock = TickClock::kNone;
    thread.is_taken = &thread == survivor;
    // The thread that forked may have any of them as its alternate stack.
    if (!survivor) thread.own_stack = {};
  }
}

void forget_ended_threads() {
  for (SampledThread& thread : used_threads()) {
    const int32_t tid = thread.tid;
    if (tid != 0 && system_call(SYS_tgkill, sampled_process.pid, tid, 0) == -ESRCH) release(thread);
  }
}

}  // namespace sonde::agent
