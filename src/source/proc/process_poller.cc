#include "source/proc/process_poller.h"

#include "os/procfs.h"

namespace sonde {
namespace {

void observe_memory(Observations* observations, int32_t pid) {
  const int64_t time_ns = monotonic_now_ns();
  const std::optional<TaskStatus> status = read_task_status(pid);
  if (!status || status->peak_resident_bytes == 0) return;
  observations->add(
      {time_ns, pid, pid, kUnknownCpu, MemoryEvent{status->memory, status->peak_resident_bytes}});
}

void send_minor_faults(EventSink* sink, int32_t pid) {
  for (const int32_t tid : list_threads(pid)) {
    if (const std::optional<ThreadStat> stat = read_thread_stat(pid, tid)) {
      sink->on_event({.pid = pid,
                      .tid = tid,
                      .body = MinorFaultTotalEvent{stat->faults - stat->major_faults}});
    }
  }
}

}  // namespace

void ProcessPoller::look() {
  if (active_.empty() || monotonic_now_ns() < next_look_ns_ || !budget_.allows_work()) return;
  next_look_ns_ = monotonic_now_ns() + interval_ns_;
  budget_.spend([&] { look_now(); });
}

void ProcessPoller::look_now() {
  last_active_pid_ = 0;
  for (const int32_t pid : std::exchange(active_, {})) {
    if (!task_is_gone(pid)) read_(pid);
  }
}

MemoryPoller::MemoryPoller(Observations& observations)
    : ProcessPoller(8 * kNsPerMs, {1, 20 * kNsPerMs},
                    std::bind_front(observe_memory, &observations)) {}

// Before the end, only the partial file needs the counts, and a track that an exec ends.
FaultPoller::FaultPoller(EventSink& sink)
    : ProcessPoller(40 * kNsPerMs, {0.2, 2 * kNsPerMs}, std::bind_front(send_minor_faults, &sink)) {
}

}  // namespace sonde
