#include "passes/profile_repair.h"

#include <algorithm>

#include "base/error.h"

namespace sonde {
namespace {

constexpr int64_t kLargestCount = int64_t{1} << 40;
constexpr int64_t kLargestBytes = int64_t{1} << 48;
constexpr int64_t kLongestNs = int64_t{1} << 56;
constexpr int64_t kLongestSumNs = int64_t{1} << 62;

void bound(int64_t& figure, int64_t most) { figure = std::clamp<int64_t>(figure, 0, most); }

}  // namespace

void bound_figures(Profile& profile) {
  Recording& recording = profile.recording;
  bound(recording.start_clock_ns, kLongestSumNs);
  bound(recording.duration_ns, kLongestNs);
  if (recording.outcome) {
    bound(recording.outcome->user_ns, kLongestNs);
    bound(recording.outcome->system_ns, kLongestNs);
  }
  for (SampledEvent& event : profile.events) bound(event.interval_ns, kLongestNs);
  for (CpuRecord& cpu : profile.cpus) {
    bound(cpu.unknown_ns, kLongestNs);
    bound(cpu.dropped_events, kLargestCount);
    bound(cpu.drops_of_unknown_size, kLargestCount);
  }
  for (Process& process : profile.processes) {
    if (process.peak_resident_bytes) bound(*process.peak_resident_bytes, kLargestBytes);
    for (MemoryPoint& point : process.memory) {
      for (int64_t& bytes : point.bytes) bound(bytes, kLargestBytes);
    }
  }
  int64_t sum_ns = 0;
  for (Thread& thread : profile.threads) {
    thread.folded_migrations = std::clamp(thread.folded_migrations, -kLargestCount, kLargestCount);
    bound(thread.faults.all, kLargestCount);
    bound(thread.faults.major, kLargestCount);
    for (HeapSite& site : thread.heap_sites) bound(site.first_time_ns, kLongestNs);
    for (Marker& marker : thread.markers) {
      marker.start_ns = std::clamp(marker.start_ns, -kLongestNs, kLongestNs);
      if (marker.end_ns) marker.end_ns = std::clamp(*marker.end_ns, -kLongestNs, kLongestNs);
    }
    if (!thread.spans.empty()) sum_ns += thread.spans.back().start_ns - thread.spans[0].start_ns;
    if (sum_ns > kLongestSumNs) fail("its threads together last past the limit of 146 years");
  }
}

void check_stack_depths(const Profile& profile) {
  constexpr uint32_t kDeepestStack = 131072;
  Table<StackId, uint32_t> depths;
  for (const StackNode& node : profile.stacks) {
    const uint32_t depth = node.caller ? depths[node.caller] + 1 : 1;
    if (depth > kDeepestStack) fail("a stack has more frames than the limit of {}", kDeepestStack);
    depths.add(depth);
  }
}

void drop_mislabelled_stacks(Profile& profile) {
  const auto has_label = [&](StackId stack) {
    const Category category = stack ? profile.frame_of(stack).category : Category::kOther;
    return category == Category::kWaiting || category == Category::kIdle;
  };
  for (Thread& thread : profile.threads) {
    for (size_t i = 0; i < thread.samples.size(); ++i) {
      if (StackId& stack = thread.samples.stack_at(i); has_label(stack)) stack = {};
    }
    for (StateSpan& span : thread.spans) {
      if (is_waiting(span.state) && !has_label(span.stack)) span.stack = {};
    }
  }
}

}  // namespace sonde
