#include "session/program_accounts.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/clock.h"
#include "os/procfs.h"

namespace sonde {
namespace {

// Each new task counts towards its first sample from zero, so a brief one is never sampled.
void note_unsampled_time(Profile& profile) {
  constexpr int64_t kLeastWorthNotingNs = 50 * kNsPerMs;
  const std::optional<Outcome>& outcome = profile.recording.outcome;
  if (!outcome || profile.diagnostics.lost() != 0) return;
  const int64_t used_ns =
      outcome->user_ns + (profile.has_only_user_time() ? 0 : outcome->system_ns);
  int64_t missed_ns = used_ns;
  for (const Thread& thread : profile.threads) {
    if (thread.is_cpu_track) continue;
    for (const Sample& sample : thread.samples) missed_ns -= sample.cpu_ns;
  }
  if (missed_ns < kLeastWorthNotingNs || missed_ns * 4 < used_ns) return;
  const bool was_polled = profile.recording.sampler == kPollingSampler;
  // The kernel drops our events at the exec of a privileged program, and reports that as an exit.
  const bool was_cut_off =
      !was_polled && std::ranges::all_of(profile.processes, [&](const Process& process) {
        return process.lifetime.end_ns.value_or(INT64_MAX) < profile.recording.duration_ns / 2;
      });
  // A thread misses up to an interval on each CPU. A far larger gap has another cause: the kernel
  // only estimates which part of the CPU time is user time.
  const int64_t most_missed_ns = std::ssize(profile.threads) *
                                 std::max<int64_t>(std::ssize(profile.cpus), 1) *
                                 profile.events[EventId(0)].interval_ns;
  if (profile.has_only_user_time() && !was_cut_off && missed_ns > 2 * most_missed_ns) return;
  const char* cause =
      was_cut_off
          ? "the kernel hides a set-user-ID or set-group-ID program. Run sonde as its owner."
      : was_polled
          ? "the polling sampler misses some brief tasks, and the last moments of the others."
          : "tasks that run for less than the sampling interval are missed. Raise --rate.";
  profile.diagnostics.note(fmt::format("{} ms of the program's {} ms of CPU is in no sample: {}",
                                       missed_ns / kNsPerMs, used_ns / kNsPerMs, cause),
                           was_cut_off ? BlindSpot::kPart : BlindSpot::kNone);
}

}  // namespace

// /proc cannot show what a program takes in its last moments. The kernel's own account does, but
// only for the largest process, whichever that was.
void add_final_peak(Profile& profile) {
  const std::optional<Outcome>& outcome = profile.recording.outcome;
  if (!outcome || outcome->peak_resident_bytes == 0 || profile.processes.size() != 1) return;
  std::optional<int64_t>& peak = profile.processes[ProcessId(0)].peak_resident_bytes;
  peak = std::max(peak.value_or(0), outcome->peak_resident_bytes);
}

void note_survivors(Profile& profile, int32_t program_pid) {
  constexpr size_t kMostNamed = 5;
  std::vector<std::string> names;
  for (const Process& process : profile.processes) {
    if (process.lifetime.end_ns || process.pid == program_pid || !process_is_running(process.pid)) {
      continue;
    }
    names.push_back(fmt::format("{} (pid {})", process.name, process.pid));
    if (names.size() > kMostNamed) {
      names.back() = "and more";
      break;
    }
  }
  if (names.empty()) return;
  profile.diagnostics.note(
      fmt::format("Left running, and no longer recorded: {}.", absl::StrJoin(names, ", ")),
      BlindSpot::kLeftRunning);
}

void check_against_accounts(Profile& profile, const RecordOptions& options, int32_t program_pid) {
  std::optional<Outcome>& outcome = profile.recording.outcome;
  if (outcome && options.sampling.wants_rss) outcome->peak_resident_bytes = 0;  // --rss is exact
  add_final_peak(profile);
  if (options.sampling.is_whole_system) return;
  note_survivors(profile, program_pid);
  note_unsampled_time(profile);
}

}  // namespace sonde
