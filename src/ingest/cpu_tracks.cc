#include "ingest/cpu_tracks.h"

#include <fmt/format.h>

#include <queue>

#include "base/clock.h"

namespace sonde {
namespace {

Samples merge_by_time(const std::vector<Thread>& threads) {
  using Position = std::tuple<int64_t, size_t, size_t>;  // a time, its thread and its index
  std::priority_queue<Position, std::vector<Position>, std::greater<>> next;
  const auto offer = [&](size_t thread, size_t index) {
    const Samples& samples = threads[thread].samples;
    if (index < samples.size()) next.emplace(samples.time_ns_at(index), thread, index);
  };
  for (size_t thread = 0; thread < threads.size(); ++thread) offer(thread, 0);
  Samples merged;
  while (!next.empty()) {
    const auto [time_ns, thread, index] = next.top();
    next.pop();
    merged.push_back(threads[thread].samples[index]);
    offer(thread, index + 1);
  }
  return merged;
}

}  // namespace

CpuTracks::CpuTracks(Profile& profile, const SourceInfo& source, const IngestOptions& options)
    : profile_(profile),
      wants_tracks_((options.per_cpu_threads || source.is_trace) && source.has_cpus &&
                    !options.schedule_only),
      wants_markers_(options.switch_markers),
      is_trace_(source.is_trace) {
  if (options.per_cpu_threads && !source.has_cpus) {
    profile.diagnostics.note(
        "Per-CPU tracks are not available: the samples do not name their CPU. Record with "
        "`perf record --sample-cpu`.");
  }
  if (options.switch_markers && !source.has_switches && !source.has_handovers) {
    profile.diagnostics.note(
        "Context-switch markers are not available: no switches were recorded. Record with "
        "`perf record --switch-events`.");
  }
}

void CpuTracks::mark_runs() {
  const StringId name = profile_.strings.intern("Running on CPU");
  for (Thread& thread : profile_.threads) {
    const StringId thread_name = profile_.strings.intern(thread.name);
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.state != RunState::kRunning || span.folded_count != 0) return;
      const bool has_cpu = span.cpu != kUnknownCpu;
      if (wants_tracks_ && has_cpu) {
        tracks_[span.cpu].markers.push_back({name, thread_name, span.start_ns, end_ns});
      }
      if (!wants_markers_) return;
      const std::string cpu = has_cpu ? fmt::format("CPU {}", span.cpu) : "";
      thread.markers.push_back({name, profile_.strings.intern(cpu), span.start_ns, end_ns});
    });
  }
}

void CpuTracks::on_sample(int32_t cpu, ThreadId thread) {
  if (!wants_tracks_ || cpu == kUnknownCpu) return;
  tracks_[cpu].samples.emplace_back(thread, profile_.threads[thread].samples.size());
}

void CpuTracks::finish(StackIndex& index) {
  if (wants_markers_ || (wants_tracks_ && is_trace_)) mark_runs();
  if (!wants_tracks_) return;
  // Each stack goes under a frame with the name of its thread.
  HashMap<ThreadId, StackId> roots;
  const auto labelled = [&](ThreadId id, StackId stack) {
    StackId& root = roots[id];
    if (!root) {
      const Thread& thread = profile_.threads[id];
      const std::string label = fmt::format("{} (tid {})", thread.name, thread.tid);
      root = index.intern({}, add_label_frame(profile_, label));
    }
    return index.intern(root, frames_outermost_first(profile_, stack));
  };
  const ProcessId process = profile_.processes.add({.name = "CPU"});
  Thread all{.process = process, .name = "CPU", .is_main = true, .is_cpu_track = true};
  std::vector<Thread> cpus;
  for (auto& [cpu, track] : tracks_) {
    Thread& thread = cpus.emplace_back(Thread{.process = process,
                                              .tid = cpu,
                                              .name = fmt::format("CPU {}", cpu),
                                              .is_cpu_track = true,
                                              .markers = std::move(track.markers)});
    for (const auto& [owner, sample_index] : track.samples) {
      Sample sample = profile_.threads[owner].samples[sample_index];
      sample.stack = labelled(owner, sample.stack);
      sample.cpu_delta_us = sample.cpu_ns / kNsPerUs;
      thread.samples.push_back(sample);
    }
  }
  all.samples = merge_by_time(cpus);
  profile_.threads.add(std::move(all));
  for (Thread& thread : cpus) profile_.threads.add(std::move(thread));
}

}  // namespace sonde
