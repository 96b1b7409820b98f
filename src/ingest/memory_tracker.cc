#include "ingest/memory_tracker.h"

#include "base/clock.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

// rss_stat fires for every page. The curve is thinned to this; the peak stays exact.
constexpr int64_t kResolutionNs = kNsPerMs;

}  // namespace

MemoryBytes MemoryTracker::current(ProcessId process) const {
  const std::vector<MemoryPoint>& points = profile_.processes[process].memory;
  return points.empty() ? MemoryBytes() : points.back().bytes;
}

void MemoryTracker::add_point(ProcessId id, int64_t time_ns, const MemoryBytes& bytes) {
  Process& process = profile_.processes[id];
  process.peak_resident_bytes =
      std::max(process.peak_resident_bytes.value_or(0), resident_bytes(bytes));
  std::vector<MemoryPoint>& points = process.memory;
  if (bytes == current(id)) return;
  // A process's last word on its memory can be older than our last look at it.
  if (!points.empty()) time_ns = std::max(time_ns, points.back().time_ns);
  const bool replaces_last = !points.empty() &&
                             points.back().time_ns / kResolutionNs == time_ns / kResolutionNs &&
                             !(resident_bytes(points.back().bytes) == process.peak_resident_bytes &&
                               resident_bytes(bytes) < process.peak_resident_bytes);
  if (replaces_last) points.pop_back();
  points.push_back({time_ns, bytes});
}

void MemoryTracker::on_reading(const Event& event, const MemoryEvent& reading,
                               const ProcessState& process) {
  add_point(process.id, event.time_ns, reading.bytes);
  if (!process.is_older_than_recording) last_readings_ns_[process.id] = event.time_ns;
  // The kernel's high-water mark sees between our readings, but also before the recording.
  std::optional<int64_t>& peak = profile_.processes[process.id].peak_resident_bytes;
  const int64_t earlier =
      earlier_peaks_
          .try_emplace(process.id, process.is_older_than_recording ? reading.peak_bytes : 0)
          .first->second;
  if (reading.peak_bytes > earlier) peak = std::max(*peak, reading.peak_bytes);
}

void MemoryTracker::bind(uint32_t space_id, ProcessState& process, int64_t time_ns) {
  const bool had_other_space = space_of_process_.contains(process.id);
  on_space_given_up(process);
  Space& space = spaces_[space_id];
  space.owner = &process;
  space_of_process_[process.id] = space_id;
  // A process that is older than the recording keeps what was read of it.
  MemoryBytes bytes =
      process.is_older_than_recording && !had_other_space ? current(process.id) : MemoryBytes();
  for (size_t part = 0; part < bytes.size(); ++part) {
    bytes[part] = space.bytes[part].value_or(bytes[part]);
  }
  add_point(process.id, time_ns, bytes);
}

ProcessState* MemoryTracker::on_rss(const Event& event, const RssEvent& rss, ThreadState* thread,
                                    StackId stack) {
  const bool is_own = rss.is_own_space && thread && !thread->has_ended;
  const std::optional<int64_t> before =
      std::exchange(spaces_[rss.space_id].bytes[rss.part], rss.bytes);
  ProcessState* owner = spaces_[rss.space_id].owner;
  const int64_t bytes_before = owner ? current(owner->id)[rss.part] : before.value_or(0);
  if (owner) {
    MemoryBytes bytes = current(owner->id);
    bytes[rss.part] = rss.bytes;
    add_point(owner->id, event.time_ns, bytes);
  } else if (is_own) {
    bind(rss.space_id, *thread->process, event.time_ns);
  } else if (thread && rss.bytes != 0) {
    last_unowned_space_[thread->id] = rss.space_id;
  }
  if (!is_own) return nullptr;

  const bool knows_before = before || !thread->process->is_older_than_recording;
  if (stack && knows_before && rss.part != kSwapMemory && rss.bytes > bytes_before) {
    profile_.coverage.memory_growth = true;
    // The kernel's part is much the same for every page.
    if (const StackId own_code = user_part(profile_, stack)) stack = own_code;
    std::vector<MemoryGrowth>& growth = profile_.threads[thread->id].growth;
    if (growth.empty() || growth.back().stack != stack ||
        growth.back().time_ns <= sealed_until_ns_ ||
        event.time_ns - growth.back().time_ns > kResolutionNs) {
      growth.push_back({event.time_ns, 0, stack});
    }
    growth.back().bytes += rss.bytes - bytes_before;
  }
  return owner != thread->process ? owner : nullptr;
}

// The child's counters came before this, in the parent. They may be all that it ever gets.
void MemoryTracker::on_fork(const Event& event, const ThreadState& parent, ProcessState& child) {
  const auto copied = last_unowned_space_.extract(parent.id);
  const auto space = copied ? spaces_.find(copied.mapped()) : spaces_.end();
  if (space != spaces_.end() && !space->second.owner) bind(copied.mapped(), child, event.time_ns);
}

void MemoryTracker::on_exec(const ProcessState& process) {
  on_space_given_up(process);
  earlier_peaks_.erase(process.id);
  profile_.processes[process.id].memory.clear();
  profile_.processes[process.id].peak_resident_bytes.reset();
}

void MemoryTracker::on_space_given_up(const ProcessState& process) {
  if (const auto bound = space_of_process_.extract(process.id)) spaces_.erase(bound.mapped());
}

// A brief process may be read only once, just after its exec, when it has a few pages.
void MemoryTracker::continue_from(const MemoryTracker& earlier, const Survivors& survivors) {
  for (const auto& [id, process] : survivors.processes) {
    if (!earlier.profile_.processes[id].memory.empty()) {
      add_point(process->id, 0, earlier.current(id));
    }
    const auto space = earlier.space_of_process_.find(id);
    if (space == earlier.space_of_process_.end() || !earlier.spaces_.contains(space->second)) {
      continue;
    }
    space_of_process_[process->id] = space->second;
    spaces_[space->second] = {earlier.spaces_.at(space->second).bytes, process};
  }
}

void MemoryTracker::finish() {
  HashMap<ProcessId, int64_t> unread_surplus_ns;  // run time after the last reading, less before it
  for (const Thread& thread : profile_.threads) {
    const auto reading = last_readings_ns_.find(thread.process);
    if (reading == last_readings_ns_.end()) continue;
    int64_t& surplus_ns = unread_surplus_ns[thread.process];
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.state != RunState::kRunning) return;
      const int64_t read_ns = std::clamp(reading->second, span.start_ns, end_ns);
      surplus_ns += (end_ns - read_ns) - (read_ns - span.start_ns);
    });
  }
  for (const auto& [id, surplus_ns] : unread_surplus_ns) {
    if (surplus_ns > 0) profile_.processes[id].peak_resident_bytes.reset();
  }
}

}  // namespace sonde
