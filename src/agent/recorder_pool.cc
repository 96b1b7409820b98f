#include "agent/recorder_pool.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>

#include "agent/access_counts.h"

namespace sonde::agent {

constinit RecorderPool* recorder_pool = nullptr;

namespace {

// It goes on across a fork, so that no inherited recorder looks prepared.
std::atomic<uint64_t> latest_code_version;

Recorder* add_recorder(bool may_wait) {
  RecorderPool& pool = *recorder_pool;
  if (pool.count >= RecorderPool::kMostRecorders) return nullptr;
  Recorder* recorder = Recorder::create(pool.image, may_wait);
  if (!recorder) return nullptr;
  const size_t index = pool.count++;
  // The last lanes are left for processes that have none yet.
  recorder->may_be_kept =
      index < RecorderPool::kMostKept && recorder->lane().index() < kLaneCount / 2;
  if (index < RecorderPool::kMostRecorders) pool.recorders[index] = recorder;
  return recorder;
}

// Null if the process cannot go on recording.
Recorder* take_any_recorder() {
  while (process.is_recording) {
    bool has_shared = false;
    for (size_t i = std::min<size_t>(recorder_pool->count, RecorderPool::kMostRecorders);
         i-- > 0;) {
      Recorder* recorder = recorder_pool->recorders[i];
      if (!recorder) continue;
      if (!recorder->is_taken && !recorder->is_taken.exchange(true)) return recorder;
      has_shared |= !recorder->may_be_kept;
    }
    if (Recorder* recorder = add_recorder(!has_shared)) return recorder;
    if (!has_shared) {
      ++process.channel->images_without_lane;
      stop_recording();
    }
    system_call(SYS_sched_yield);
  }
  return nullptr;
}

void describe_image(LaneWriter& lane) {
  static int32_t pid_before_fork = 0;
  static std::array<char, 4096> arguments;
  struct stat pid_namespace {};
  system_call(SYS_stat, "/proc/self/ns/pid", &pid_namespace);
  const bool is_forked = pid_before_fork != 0;
  ImageMessage image{static_cast<int32_t>(system_call(SYS_getpid)),
                     is_forked ? pid_before_fork : static_cast<int32_t>(system_call(SYS_getppid)),
                     pid_namespace.st_ino, is_forked};
  system_call(SYS_prctl, PR_GET_NAME, image.name.data());
  pid_before_fork = image.pid;
  lane.send(Message::kImage, 0, image, ReadOnlyFile("/proc/self/cmdline").read_at(0, arguments));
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
  if (Recorder* first = take_any_recorder()) {
    describe_image(first->lane());
    if (process.counts_accesses) share_new_tallies(first->lane());
    first->is_taken = false;
    pool.code_version = ++latest_code_version;
  }
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &signals_before, nullptr, sizeof kAllSignals);
}

}  // namespace

bool prepare_recorder_pool() {
  recorder_pool = map_array_wiped_on_fork<RecorderPool>(1);
  return recorder_pool != nullptr;
}

void forget_all_code() {
  if (recorder_pool->code_version != 0) recorder_pool->code_version = ++latest_code_version;
}

Recorder* RecorderLease::take(Recorder* own) {
  if (recorder_pool->code_version == 0) announce_image();
  if (!process.is_recording) return nullptr;
  notice_this_thread();
  Recorder* recorder = own && own->image() == recorder_pool->image ? own : take_any_recorder();
  if (recorder) recorder->prepare(recorder_pool->code_version);
  return recorder;
}

}  // namespace sonde::agent
