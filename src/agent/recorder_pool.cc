#include "agent/recorder_pool.h"

#include <linux/membarrier.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include <algorithm>
#include <csignal>

#include "agent/access_counts.h"

namespace sonde::agent {

constinit RecorderPool* recorder_pool = nullptr;

namespace {

// It goes on across a fork, so that no inherited recorder looks prepared.
std::atomic<uint64_t> latest_code_version;

std::atomic<Recorder*> newest_recorder;
int32_t announced_pid = 0;  // in a forked child, its parent's until it is announced

// Null if it cannot be made.
Recorder* add_recorder(Need need, Shortage& shortage) {
  RecorderPool& pool = *recorder_pool;
  shortage = Shortage::kLanes;
  Recorder* recorder =
      pool.recorders.back() ? nullptr : Recorder::create(pool.image, need, shortage);
  if (!recorder) return nullptr;
  recorder->may_be_kept = need == Need::kOwnRecorder &&
                          !pool.recorders[RecorderPool::kMostKept - 1] &&
                          !recorder->lane().is_among_last();
  recorder->older = newest_recorder;
  while (!newest_recorder.compare_exchange_weak(recorder->older, recorder)) {
  }
  for (size_t index = 0; index < RecorderPool::kMostRecorders; ++index) {
    Recorder* none = nullptr;
    if (pool.recorders[index] || !pool.recorders[index].compare_exchange_strong(none, recorder)) {
      continue;
    }
    size_t count = pool.count;
    while (count <= index && !pool.count.compare_exchange_weak(count, index + 1)) {
    }
    break;
  }
  if (!recorder->may_be_kept) pool.has_shared = true;
  return recorder;
}

bool try_taking(Recorder* recorder) {
  return recorder && !recorder->is_taken && !recorder->is_taken.exchange(true);
}

Recorder* take_free_recorder() {
  // The one that it had last still knows its stacks.
  Recorder* last = this_thread.last_borrowed;
  if (last && last->image() == recorder_pool->image && try_taking(last)) return last;
  for (size_t i = recorder_pool->count; i-- > 0;) {
    Recorder* recorder = recorder_pool->recorders[i];
    if (try_taking(recorder)) return recorder;
  }
  return nullptr;
}

// A thread's wait for a recorder that other threads are using.
class TurnWait {
 public:
  void pause() {
    constexpr timespec kPause{.tv_nsec = kPauseNs};
    constexpr unsigned kYieldsBeforeSleeping = 4;
    if (yields_++ < kYieldsBeforeSleeping) return void(system_call(SYS_sched_yield));
    system_call(SYS_nanosleep, &kPause, nullptr);
    const uint32_t return_count = recorder_pool->return_count;
    const bool is_stuck =
        std::exchange(return_count_, return_count) == return_count && !is_sonde_behind();
    stuck_ns_ = is_stuck ? stuck_ns_ + kPauseNs : 0;
  }

  // For how long none has come free. A signal handler may have interrupted the user of each.
  int64_t stuck_ns() const { return stuck_ns_; }

 private:
  static constexpr int64_t kPauseNs = kNsPerMs;

  static bool is_sonde_behind() {
    return std::ranges::any_of(recorder_pool->recorders, [](Recorder* recorder) {
      return recorder && recorder->lane().is_waiting_for_sonde();
    });
  }

  unsigned yields_ = 0;
  uint32_t return_count_ = 0;
  int64_t stuck_ns_ = 0;
};

// Null if the process cannot go on recording.
Recorder* take_any_recorder() {
  constexpr int64_t kWaitBeforeReserveNs = 20 * kNsPerMs;
  constexpr int64_t kLongestWaitNs = 2 * kNsPerSecond;
  RecorderPool& pool = *recorder_pool;
  Shortage shortage = Shortage::kTurns;
  for (TurnWait wait; process.is_recording; wait.pause()) {
    if (Recorder* recorder = take_free_recorder()) return recorder;
    fit_recorders_to_limit();  // which may have been set past our hooks
    for (const Need need : {Need::kOwnRecorder, Need::kSharedRecorder}) {
      if (Recorder* recorder = add_recorder(need, shortage)) return recorder;
      if (shortage == Shortage::kLanes) break;
    }
    const bool is_only_hope = !pool.has_shared.exchange(true);
    if (is_only_hope ||
        (wait.stuck_ns() >= kWaitBeforeReserveNs && !pool.has_reserve.exchange(true))) {
      if (Recorder* recorder = add_recorder(Need::kVital, shortage)) return recorder;
    }
    if (is_only_hope || wait.stuck_ns() >= kLongestWaitNs) {
      report_shortage(is_only_hope ? shortage : Shortage::kTurns);
      stop_recording();
    }
  }
  return nullptr;
}

// A thread that ended without our knowing has left a `keeper` that points to nothing.
bool is_kept_idle(const Recorder& recorder) {
  Recorder* const* keeper = recorder.keeper;
  return keeper && is_readable(address_of(keeper)) &&
         __atomic_load_n(keeper, __ATOMIC_ACQUIRE) == &recorder;
}

// `sees_keepers` is for after a barrier that came after their retirement.
void release_unused_recorders(Recorder* newest, bool sees_keepers) {
  for (Recorder* recorder = newest; recorder; recorder = recorder->older) {
    if (recorder->is_released()) continue;
    if (try_taking(recorder) || (sees_keepers && is_kept_idle(*recorder))) {
      recorder->release(recorder_pool->image);
    }
  }
}

// Releases those that nobody is using. Their users release the others. Returns whether the kernel
// made a barrier, or none was needed.
bool retire_all_recorders() {
  RecorderPool& pool = *recorder_pool;
  Recorder* const newest = newest_recorder;
  for (Recorder* recorder = newest; recorder; recorder = recorder->older) {
    recorder->is_retired = true;
  }
  for (std::atomic<Recorder*>& place : pool.recorders) {
    Recorder* recorder = place;
    if (recorder && recorder->is_retired) place.compare_exchange_strong(recorder, nullptr);
  }
  pool.has_shared = false;
  // A thread empties its variable and then reads the version, with no fence between. After the
  // barrier, either we see the variable empty, or the thread sees the new version and comes to
  // `take`.
  forget_all_code();
  const bool is_ordered = pool.code_version == 0 || *process.single_threaded ||
                          system_call(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) == 0;
  release_unused_recorders(newest, is_ordered);
  return is_ordered;
}

// Gives up after a while: a signal handler may have interrupted the user of a recorder for good.
template <class Condition>
bool wait_briefly_until(Condition is_met) {
  constexpr timespec kPause{.tv_nsec = kNsPerMs};
  for (int tries = 100; !is_met(); --tries) {
    if (tries == 0) return false;
    system_call(SYS_nanosleep, &kPause, nullptr);
  }
  return true;
}

// 0 if it is sonde's own. That shows without a path through /proc, which is slow in a new process:
// a segment's creator has a pid only in a namespace that can see it.
uint64_t foreign_pid_namespace() {
  shmid_ds channel{};
  system_call(SYS_shmctl, process.channel_id, IPC_STAT, &channel);
  if (channel.shm_cpid != 0 && channel.shm_segsz == sizeof(Channel)) return 0;
  return inode_of("/proc/self/ns/pid");
}

// The arguments, each ended by a NUL. By the time of a fork, the program may have changed them.
std::string_view command_line(bool is_forked) {
  static std::array<char, 4096> text;
  if (is_forked || !process.arguments) return ReadOnlyFile("/proc/self/cmdline").read_at(0, text);
  size_t size = 0;
  for (char** argument = process.arguments; *argument; ++argument) {
    const std::string_view with_nul(*argument, std::string_view(*argument).size() + 1);
    size += with_nul.copy(text.data() + size, text.size() - size);
  }
  return {text.data(), size};
}

void announce_image() {
  RecorderPool& pool = *recorder_pool;
  if (pool.is_announcing.exchange(true)) {
    while (pool.code_version == 0 && process.is_recording) system_call(SYS_sched_yield);
    return;
  }
  // A handler that called a hook now would wait for this very thread.
  constexpr uint64_t kAllSignals = UINT64_MAX;
  uint64_t signals_before = 0;
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &kAllSignals, &signals_before, sizeof kAllSignals);
  pool.image = ++process.channel->image_count;
  pool.newest_of_others = newest_recorder;
  Shortage shortage{};
  Recorder* first = add_recorder(Need::kOwnRecorder, shortage);
  // What a forked child has inherited may be using up its allowance.
  if (!first) retire_all_recorders();
  if (first || (first = take_any_recorder())) {
    describe_image(first->lane());
    if (process.counts_accesses) share_new_tallies(first->lane());
    first->is_taken = false;
    pool.code_version = ++latest_code_version;
  }
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &signals_before, nullptr, sizeof kAllSignals);
}

}  // namespace

bool prepare_recorder_pool() {
  if (!recorder_pool) recorder_pool = map_array_wiped_on_fork<RecorderPool>(1);
  return recorder_pool != nullptr;
}

bool empty_recorder_pool() {
  if (!recorder_pool) return true;
  RecorderPool& pool = *recorder_pool;
  if (!wait_briefly_until([&] { return pool.takers == 0; })) return false;
  const bool sees_keepers = retire_all_recorders();
  const auto are_all_released = [&] {
    release_unused_recorders(newest_recorder, sees_keepers);
    Recorder* recorder = newest_recorder;
    while (recorder != pool.newest_of_others && recorder->is_released()) recorder = recorder->older;
    return recorder == pool.newest_of_others;
  };
  if (pool.is_announcing && !wait_briefly_until(are_all_released)) return false;
  pool.code_version = pool.count = pool.reported_shortages = 0;
  pool.is_announcing = pool.has_shared = pool.has_reserve = false;
  announced_pid = 0;
  return true;
}

void forget_all_code() {
  if (recorder_pool->code_version != 0) recorder_pool->code_version = ++latest_code_version;
}

bool has_parents_memory() {
  return recorder_pool->code_version != 0 && system_call(SYS_getpid) != announced_pid;
}

void fit_recorders_to_limit() {
  if (has_come_under_limit() && !would_grant(0, Need::kSharedRecorder)) retire_all_recorders();
}

void report_shortage(Shortage shortage) {
  const auto index = static_cast<size_t>(shortage);
  const uint32_t bit = 1U << index;
  if (recorder_pool && (recorder_pool->reported_shortages.fetch_or(bit) & bit)) return;
  ++process.channel->images_short_of[index];
}

void describe_image(LaneWriter& lane) {
  const bool is_forked = announced_pid != 0;
  ImageMessage image{static_cast<int32_t>(system_call(SYS_getpid)),
                     is_forked ? announced_pid : static_cast<int32_t>(system_call(SYS_getppid)),
                     foreign_pid_namespace(), is_forked};
  system_call(SYS_prctl, PR_GET_NAME, image.name.data());
  announced_pid = image.pid;
  lane.send(Message::kImage, 0, image, command_line(is_forked));
}

Recorder* RecorderLease::take(Recorder* own) {
  RecorderPool& pool = *recorder_pool;
  struct Taking {
    Taking() { ++recorder_pool->takers; }
    ~Taking() { --recorder_pool->takers; }
  } const taking;
  if (!process.is_recording) {
    if (own) put_back(*own);
    return nullptr;
  }
  if (pool.code_version == 0) {
    // In a forked child it is the parent's. Being kept idle lets the announcement release it.
    keep(std::exchange(own, nullptr));
    announce_image();
    keep(nullptr);
  }
  if (!own && !process.is_recording) return nullptr;
  notice_this_thread();
  Recorder* recorder = own;
  while (recorder || (recorder = take_any_recorder())) {
    // Read first: a recorder that is retired after the next line must not look prepared.
    const uint64_t code_version = pool.code_version;
    if (recorder->is_retired) recorder->release(pool.image);
    if (recorder->is_retired || recorder->image() != pool.image) {
      recorder = nullptr;
      continue;
    }
    recorder->keeper.store(&this_thread.recorder, std::memory_order_release);
    recorder->prepare(code_version);
    break;
  }
  return recorder;
}

void RecorderLease::put_back(Recorder& recorder) {
  if (recorder.is_retired) return recorder.release(recorder_pool->image);
  this_thread.last_borrowed = &recorder;
  recorder.is_taken.store(false, std::memory_order_release);
  // Only a change matters, so a count that is lost in a race does not.
  std::atomic<uint32_t>& count = recorder_pool->return_count;
  count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

}  // namespace sonde::agent
