#include "source/proc/process_poller.h"

#include <numeric>

#include "os/procfs.h"

namespace sonde {
namespace {

int64_t observe_memory(Observations* observations, int32_t pid) {
  const int64_t time_ns = monotonic_now_ns();
  const std::optional<TaskStatus> status = read_task_status(pid);
  if (!status || status->peak_resident_bytes == 0) return 0;
  observations->add(
      {time_ns, pid, pid, kUnknownCpu, MemoryEvent{status->memory, status->peak_resident_bytes}});
  return std::accumulate(status->memory.begin(), status->memory.end(), status->peak_resident_bytes);
}

int64_t send_minor_faults(EventSink* sink, int32_t pid) {
  int64_t sum = 0;
  for (const int32_t tid : list_threads(pid)) {
    if (const std::optional<ThreadStat> stat = read_thread_stat(pid, tid)) {
      sum += stat->faults;
      sink->on_event({.pid = pid,
                      .tid = tid,
                      .body = MinorFaultTotalEvent{stat->faults - stat->major_faults}});
    }
  }
  return sum;
}

}  // namespace

void ProcessPoller::look(int64_t now_ns) {
  if (active_.empty() || now_ns < next_look_ns_ || !budget_.allows_work()) return;
  next_look_ns_ = now_ns + interval_ns_;
  budget_.spend([&] { read_active(now_ns); });
}

void ProcessPoller::read_active(int64_t now_ns) {
  constexpr int64_t kMostIntervals = 4;
  constexpr int64_t kStillTimePerPause = 8;
  last_active_pid_ = 0;
  absl::erase_if(active_, [&](int32_t pid) {
    if (task_is_gone(pid)) {
      readings_.erase(pid);
      return true;
    }
    Reading& reading = readings_[pid];
    const int64_t pause_ns = (reading.time_ns - reading.changed_ns) / kStillTimePerPause;
    if (now_ns - reading.time_ns < std::min(pause_ns, kMostIntervals * interval_ns_)) return false;
    reading.time_ns = now_ns;
    const int64_t sum = read_(pid);
    if (std::exchange(reading.sum, sum) != sum) reading.changed_ns = now_ns;
    return true;
  });
}

MemoryPoller::MemoryPoller(Observations& observations)
    : ProcessPoller(8 * kNsPerMs, {1, 20 * kNsPerMs},
                    std::bind_front(observe_memory, &observations)) {}

// Before the end, only the partial file needs the counts, and a track that an exec ends.
FaultPoller::FaultPoller(EventSink& sink)
    : ProcessPoller(40 * kNsPerMs, {0.2, 2 * kNsPerMs}, std::bind_front(send_minor_faults, &sink)) {
}

}  // namespace sonde
