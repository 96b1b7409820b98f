#include "source/perf/event_set.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "os/machine.h"
#include "os/own_resources.h"
#include "os/procfs.h"
#include "source/perf/perf_access.h"
#include "source/perf/perf_syscall.h"

namespace sonde {
namespace {

// A new thread escapes a scan only if its parent was not attached yet, so few scans are needed
// even where threads never stop coming. A scan that missed some does not count.
constexpr int kEnoughFullScans = 4;
constexpr int kMostScans = 16;
// For /proc and for the program's files.
constexpr uint64_t kSpareFds = 16;

[[noreturn]] void fail_to_attach(int32_t pid, int error, size_t fds_per_thread) {
  if (error == EMFILE) {
    fail(
        "cannot attach to process {}: its {} threads need {} open files each, and the limit is {}; "
        "raise `ulimit -n`",
        pid, list_threads(pid).size(), fds_per_thread, raise_open_file_limit());
  }
  if (error == EACCES || error == EPERM) {
    fail(
        "cannot attach to process {}: permission denied. It is another user's, or has made itself "
        "non-dumpable; run sonde as root",
        pid);
  }
  fail("cannot attach to process {}: {}", pid, errno_text(error));
}

struct EventTotals {
  uint64_t count, enabled_ns, running_ns, lost;
};

// All 0 if they cannot be read.
EventTotals read_totals(const UniqueFd& fd) {
  EventTotals totals{};
  return read(fd.get(), &totals, sizeof totals) > 0 ? totals : EventTotals();
}

}  // namespace

EventSet::EventSet(const SamplingPlan& plan, const RingSet& rings)
    : plan_(plan), rings_(rings), open_file_limit_(raise_open_file_limit()) {
  for (uint32_t index = 0; index < plan.entries.size(); ++index) {
    const SamplingPlan::Entry& entry = plan.entries[index];
    layouts_.add({entry.attributes, index, entry.role});
    for (const RingSet::Member& ring : rings.members()) {
      if (!entry.role.is_minor_fault_counter || ring.use != RingSet::Use::kCounter) continue;
      UniqueFd fd = open_exit_counter(entry.attributes, ring.cpu, ring.fd.get());
      if (!fd || !add_layout_id(fd, index)) fail_to_open_perf_events(errno);
      fault_counters_.push_back(std::move(fd));
    }
  }
}

bool EventSet::add_layout_id(const UniqueFd& fd, uint32_t index) {
  uint64_t id = 0;
  if (ioctl(fd.get(), PERF_EVENT_IOC_ID, &id) != 0) return false;
  layouts_.add_id(id, index);
  return true;
}

int EventSet::open_for(int32_t tid, bool from_exec) {
  for (uint32_t index = 0; index < plan_.entries.size(); ++index) {
    if (plan_.entries[index].role.is_minor_fault_counter) continue;
    perf_event_attr attributes = plan_.entries[index].attributes;
    attributes.enable_on_exec = from_exec;
    attributes.inherit = tid != -1;
    attributes.exclude_idle = tid == -1 && EventCode{attributes.type, attributes.config}.is_clock();
    const auto use = attributes.task && index != 0 ? RingSet::Use::kTasks : RingSet::Use::kSamples;
    for (const RingSet::Member& ring : rings_.members()) {
      if (ring.use != use) continue;
      UniqueFd fd = open_perf_event(attributes, tid, ring.cpu);
      // A hardware event belongs to one kind of core, and the plan has found that some CPU has it.
      if (!fd && errno == ENOENT && EventCode{attributes.type, attributes.config}.is_hardware() &&
          has_hybrid_cores()) {
        continue;
      }
      if (!fd || ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, ring.fd.get()) != 0 ||
          !add_layout_id(fd, index)) {
        return errno;
      }
      if (fd.get() + kSpareFds > open_file_limit_) return EMFILE;
      open_events_.push_back({std::move(fd), index, ring.cpu});
    }
  }
  return 0;
}

void EventSet::follow_from_exec(int32_t pid) {
  if (const int error = open_for(pid, true)) fail_to_open_perf_events(error);
}

void EventSet::attach(const std::vector<int32_t>& pids, Diagnostics& diagnostics) {
  // We may be among the descendants, and would record ourselves recording.
  HashSet<int32_t> seen_tids;
  for (const int32_t tid : list_threads(getpid())) seen_tids.insert(tid);

  for (int scan = 0, full_scans = 0; scan < kMostScans && full_scans < kEnoughFullScans; ++scan) {
    const size_t count_before = seen_tids.size();
    bool is_full = true;
    for (const int32_t pid : list_process_trees(pids)) {
      const int error = open_for_new_threads(pid, seen_tids, is_full);
      if (error == 0) continue;
      if (error == EMFILE || std::ranges::count(pids, pid) != 0) {
        fail_to_attach(pid, error, plan_.entries.size() * online_cpus().size());
      }
      diagnostics.note(
          fmt::format("Child process {} was not recorded: {}.", pid, errno_text(error)));
    }
    if (is_full && seen_tids.size() == count_before) return;
    full_scans += is_full ? 1 : 0;
  }
}

int EventSet::open_for_new_threads(int32_t pid, HashSet<int32_t>& seen_tids, bool& is_full) {
  std::vector<int32_t> tids = list_threads(pid);
  // The newest are the likeliest to start another and end before we get to them.
  std::ranges::reverse(tids);
  int failure = 0;
  for (const int32_t tid : tids) {
    const int error = seen_tids.insert(tid).second ? open_for(tid, false) : 0;
    if (error == EMFILE) return error;
    if (error == ESRCH) is_full = false;
    if (error != 0 && error != ESRCH) failure = error;
  }
  // A listing stops short if a thread ends at the wrong moment.
  const std::optional<TaskStatus> status = read_task_status(pid);
  if (status && std::cmp_less(tids.size(), status->thread_count)) is_full = false;
  return failure;
}

void EventSet::follow_everything() {
  const int error = open_for(-1, false);
  if (error == EACCES || error == EPERM) {
    fail(
        "cannot record the whole system: kernel.perf_event_paranoid is {}; run sonde as root, or "
        "set it to 0",
        kernel_setting("perf_event_paranoid").value_or(2));
  }
  if (error != 0) fail_to_open_perf_events(error);
}

void EventSet::enable() const {
  for (const OpenEvent& event : open_events_) ioctl(event.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void EventSet::disable() const {
  for (const OpenEvent& event : open_events_) ioctl(event.fd.get(), PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t EventSet::close() {
  uint64_t lost = 0;
  for (const OpenEvent& event : std::exchange(open_events_, {})) {
    const EventTotals totals = read_totals(event.fd);
    lost += totals.lost;
    running_ns_.try_emplace(event.cpu, plan_.entries.size()).first->second[event.index] +=
        totals.running_ns;
  }
  return lost;
}

uint64_t EventSet::lost_by_counters() const {
  uint64_t lost = 0;
  for (const UniqueFd& fd : fault_counters_) lost += read_totals(fd).lost;
  return lost;
}

// The time that an event was enabled includes its thread's time on other CPUs. So the measure is
// the event that ran longest on the same CPU: a software event never waits for a counter.
std::vector<MultiplexEvent> EventSet::multiplexed_events() const {
  // Events are turned on and off one after another.
  constexpr double kLeastWholeShare = 0.98;
  constexpr uint64_t kLeastMissedNs = 2 * kNsPerMs;
  std::vector<MultiplexEvent> events;
  for (uint32_t index = 0; index < plan_.entries.size(); ++index) {
    const perf_event_attr& attributes = plan_.entries[index].attributes;
    if (!EventCode{attributes.type, attributes.config}.is_hardware()) continue;
    uint64_t counted_ns = 0;
    uint64_t whole_ns = 0;
    for (const auto& [cpu, by_event_ns] : running_ns_) {
      if (by_event_ns[index] == 0 && has_hybrid_cores()) continue;  // the other kind of core
      counted_ns += by_event_ns[index];
      whole_ns += std::ranges::max(by_event_ns);
    }
    if (whole_ns - counted_ns < kLeastMissedNs) continue;
    const double share = static_cast<double>(counted_ns) / static_cast<double>(whole_ns);
    if (share < kLeastWholeShare) events.push_back({index, share});
  }
  return events;
}

}  // namespace sonde
