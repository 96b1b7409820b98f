#include "report/recording_text.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "analysis/call_sites.h"
#include "analysis/cpu_use.h"
#include "analysis/function_names.h"
#include "analysis/hot_spots.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/units.h"

namespace sonde {
namespace {

constexpr int64_t kMostModuleCaveats = 4;

std::string describe_outcome(const Outcome& outcome) {
  if (outcome.signal == 0) return fmt::format("exit {}", outcome.exit_code);
  const char* name = sigabbrev_np(outcome.signal);
  return name ? fmt::format("killed by SIG{}", name)
              : fmt::format("killed by signal {}", outcome.signal);
}

// By more than sampling and rounding explain.
bool clearly_exceeds(int64_t time_ns, int64_t other_ns) {
  return time_ns - other_ns > other_ns / 20 + 20 * kNsPerMs;
}

// The CPU time that `selection` samples. None if only the samples measure that time.
std::optional<int64_t> whole_cpu_ns(const Profile& profile, const Selection& selection) {
  if (selection.weight.kind != Weight::Kind::kCpu || selection.is_filtered) return std::nullopt;
  // The kernel's accounts lack the processes that nobody waited for.
  if (const std::optional<Outcome>& outcome = profile.recording.outcome;
      outcome && !profile.coverage.all_cpus) {
    const int64_t used_ns = outcome->user_ns + outcome->system_ns;
    if (!clearly_exceeds(selection.total.weight, used_ns)) return used_ns;
  }
  if (profile.coverage.kernel_time_in_callers) return selection.total.weight;
  if (!has_exact_runs(profile)) return std::nullopt;
  const std::optional<int64_t> run_ns = cpu_time_of(profile, choose_threads(profile, {}), kAllTime);
  // Switches can be lost.
  return run_ns && !clearly_exceeds(selection.total.weight, *run_ns) ? run_ns : std::nullopt;
}

std::string describe_total(const Profile& profile, const Selection& selection) {
  const std::string amount = format_weight(selection.weight, selection.total.weight);
  const std::string title = weight_title(profile, selection.weight);
  if (selection.is_filtered) return fmt::format("{} {} selected", amount, title);
  if (selection.weight.kind != Weight::Kind::kCpu) return fmt::format("{} {}", amount, title);
  const std::optional<int64_t> whole_ns = whole_cpu_ns(profile, selection);
  if (!whole_ns) return amount + " CPU (sampled)";
  return clearly_exceeds(*whole_ns, selection.total.weight)
             ? fmt::format("{} CPU ({} sampled)", format_duration(*whole_ns), amount)
             : format_duration(*whole_ns) + " CPU";
}

std::string describe_samples(const Profile& profile, const Selection& selection) {
  if (const std::optional<HeapRecording>& heap = profile.heap) {
    const std::string by = heap->is_from_agent ? "" : fmt::format(" by {}", heap->maker());
    if (!heap->has(HeapPart::kTotalBlocks)) return "Measured" + by;
    return fmt::format("{} counted{}",
                       format_counted(selection.sample_count, block_noun(heap->mode)), by);
  }
  if (is_folded(profile)) return "Folded stacks, with counts of an unknown unit";
  if (!selection.weight.has_counts) return "A sum for each stack";
  if (selection.weight.kind == Weight::Kind::kWait) {
    return format_counted(selection.total.samples, "wait");
  }
  std::vector<std::string> parts;
  for (const EventId id : profile.events.ids()) {
    const SampledEvent& event = profile.events[id];
    if (selection.weight.is_sum ? id != selection.weight.event
                                : selection.counts_by_event[id] == 0 && !event.measures_cpu()) {
      continue;
    }
    std::string part = format_counted(
        selection.counts_by_event[id] - (event.measures_cpu() ? selection.stackless_count : 0),
        "sample");
    if (constexpr std::string_view kSamples = "samples"; event.name.starts_with("samples of ")) {
      part += event.name.substr(kSamples.size());  // as in "samples of cycles"
    } else if (!profile.recording.sampler.empty()) {
      part += (profile.recording.sampler == kPollingSampler ? " by polling" : " of " + event.name);
    }
    if (event.interval_ns > 0) {
      part += fmt::format(" at {:.6g} Hz",
                          double{kNsPerSecond} / static_cast<double>(event.interval_ns));
    }
    parts.push_back(part);
  }
  return parts.empty() ? "No samples" : absl::StrJoin(parts, ", ");
}

std::string describe_completeness(const Profile& profile, const Selection& selection) {
  std::vector<std::string> parts;
  // `add_wait_caveat` covers the stacks of waits.
  const bool is_of_waits = selection.weight.kind == Weight::Kind::kWait;
  const int64_t count = is_of_waits ? 0 : selection.sample_count - selection.stackless_count;
  const int64_t cut = is_of_waits ? selection.truncated_wait_count : selection.truncated_count;
  if (profile.recording.truncation_is_known && count != 0) {
    parts.push_back(fmt::format("{} of stacks whole", format_percent(count - cut, count)));
  } else if (count != 0) {
    parts.emplace_back("stacks are as recorded, and may lack callers");
  }
  if (const int64_t completed = profile.recording.completed_stacks;
      completed != 0 && !is_of_waits && !selection.is_filtered) {
    parts.push_back(
        fmt::format("{} of them completed from other evidence", format_count(completed)));
  }
  if (cut != 0 && selection.weight.has_counts) {
    parts.push_back(fmt::format("{} under {}", format_count(cut), kTruncatedName));
  }
  if (profile.recording.loss_is_known && profile.diagnostics.lost() == 0 && !profile.heap) {
    parts.emplace_back("nothing lost");
  }
  return parts.empty() ? "" : ": " + absl::StrJoin(parts, ", ");
}

std::string cause_of_missing_symbols(const Module& module) {
  if (!module.problem.empty()) return ": " + module.problem;
  // Distributions strip what they ship, and keep the symbols in a separate package.
  const bool is_from_distribution = starts_with_any(module.path, {"/lib", "/usr/lib", "/usr/bin/"});
  return is_from_distribution ? ": install its debug package" : "";
}

void add_symbol_caveats(const Profile& profile, const Selection& selection, TextPage& page) {
  const int64_t total = selection.total.weight;
  int64_t count = 0;
  for (const ModuleShare& share : share_by_module(profile, selection)) {
    const Module unknown{.name = "code outside any known file"};
    const Module& module = share.module ? profile.modules[share.module] : unknown;
    const bool is_noticeable = share.unnamed_weight >= std::max<int64_t>((total + 99) / 100, 1);
    if (module.kind == ModuleKind::kJit || (module.problem.empty() && !is_noticeable)) continue;
    if (++count > kMostModuleCaveats) continue;
    const std::string cause = cause_of_missing_symbols(module);
    const bool is_partly_named = share.weight - share.unnamed_weight > share.weight / 5;
    page.line(
        share.unnamed_weight == 0
            ? fmt::format("Symbols are incomplete for {}{}.", module.name, cause)
            : fmt::format("No symbols for {}{} ({} of {}){}.",
                          is_partly_named && share.module ? "part of " : "", module.name,
                          format_percent(share.unnamed_weight, total),
                          profile.heap ? "the total" : weight_title(profile, selection.weight),
                          cause),
        Tone::kWarning);
  }
  if (count > kMostModuleCaveats) {
    page.line(fmt::format("Symbols are missing for {} too.",
                          format_counted(count - kMostModuleCaveats, "more module")),
              Tone::kWarning);
  }
}

void add_wait_caveat(const Profile& profile, const Selection& selection, TextPage& page) {
  const int64_t total = selection.total.weight;
  if (selection.estimated_wait_ns + selection.stackless_wait_ns <= total / 200) return;
  page.line(
      fmt::format("{}For {} of the total the stack is that of a similar wait, and {} has none.",
                  profile.coverage.rough_switches ? "" : "The times of waits are exact. ",
                  format_percent(selection.estimated_wait_ns, total),
                  format_percent(selection.stackless_wait_ns, total)));
}

void add_access_caveat(const Profile& profile, TextPage& page) {
  constexpr size_t kMostNamed = 6;
  std::vector<std::string> names;
  for (const std::string& path : profile.heap->uninstrumented) names.emplace_back(base_name(path));
  if (names.empty()) return;
  if (names.size() > kMostNamed + 1) {
    names[kMostNamed] = fmt::format("and {} more", names.size() - kMostNamed);
    names.resize(kMostNamed + 1);
  }
  page.line(
      fmt::format("Not instrumented: {}. Reads and writes there count only in libc's common "
                  "string and file functions.",
                  absl::StrJoin(names, ", ")));
}

void add_kernel_caveat(const Profile& profile, const Selection& selection, TextPage& page) {
  const Recording& recording = profile.recording;
  if (recording.sampler == kPollingSampler) {
    return page.line(
        "The polling sampler has no frames of the kernel, and joins waits that come between two "
        "looks.");
  }
  if (recording.kernel_sampled != false || selection.weight.kind == Weight::Kind::kWait) return;
  // The kernel's system time is an estimate, which would not add up with the samples.
  const int64_t whole_ns = whole_cpu_ns(profile, selection).value_or(0);
  if (!clearly_exceeds(whole_ns, selection.total.weight)) {
    return page.line("User space only: kernel time was not sampled.");
  }
  page.line(
      fmt::format("User space only: up to {} of kernel time was not sampled. That needs root, or "
                  "kernel.perf_event_paranoid=1.",
                  format_duration(whole_ns - selection.total.weight)));
}

}  // namespace

std::string weight_title(const Profile& profile, const Weight& weight) {
  if (weight.kind == Weight::Kind::kHeap) {
    constexpr std::array kTitles = {"allocated", "blocks", "at the peak", "at exit",
                                    "mapped",    "read",   "written",     "accessed"};
    const HeapMode mode = profile.heap->mode;
    if (weight.figure == HeapFigure::kBlocks) return fmt::format("{}s", block_noun(mode));
    if (mode != HeapMode::kHeap) return mode == HeapMode::kCopy ? "copied" : "units";
    if (weight.figure == HeapFigure::kLeaked && profile.heap->is_snapshot) return "still live";
    return kTitles[static_cast<size_t>(weight.figure)];
  }
  if (weight.kind == Weight::Kind::kRss) return "RSS growth";
  if (weight.has_waits()) return weight.has_cpu() ? "CPU and waiting" : "waiting";
  if (weight.has_cpu()) return "CPU";
  return weight.event && !is_folded(profile) ? profile.events[weight.event].name : weight.name;
}

std::string_view title_of_threads(const Profile& profile) {
  const auto is_of_labels = [](const Thread& thread) { return contains(thread.name, "="); };
  return profile.coverage.lacks_tids && std::ranges::any_of(profile.threads, is_of_labels)
             ? "LABELS"
             : "THREADS";
}

std::string recording_title(const Recording& recording) {
  std::string title =
      recording.command.empty() ? recording.name : absl::StrJoin(recording.command, " ");
  std::ranges::replace(title, '\n', ' ');
  return title;
}

void add_headline(const Profile& profile, const Selection& selection, TextPage& page) {
  const Recording& recording = profile.recording;
  std::vector<std::string> parts;
  if (recording.outcome) parts.push_back(describe_outcome(*recording.outcome));
  if (recording.duration_ns != 0) {
    parts.push_back(format_duration(recording.wall_ns()) + " wall");
  }
  parts.push_back(describe_total(profile, selection));
  if (!profile.origins.empty()) {
    parts.push_back(format_counted(std::ssize(profile.origins), "origin"));
  }
  std::set<ProcessId> processes;
  int64_t thread_count = 0;
  for (const Thread& thread : profile.threads) {
    if (thread.is_cpu_track) continue;
    const bool follows_exec = profile.processes[thread.process].replaced_parent;
    if (!follows_exec) processes.insert(thread.process);
    if (!follows_exec || !thread.is_main) ++thread_count;
  }
  if (processes.size() > 1 && !profile.coverage.lacks_pids) {
    parts.push_back(format_counted(std::ssize(processes), "process", "processes"));
  }
  if (profile.knows_threads()) {
    parts.push_back(format_counted(thread_count, "thread"));
  }
  int64_t peak_bytes = recording.outcome ? recording.outcome->peak_resident_bytes : 0;
  for (const Process& process : profile.processes) {
    peak_bytes = std::max(peak_bytes, process.peak_resident_bytes.value_or(0));
  }
  if (peak_bytes != 0) parts.push_back("peak RSS " + format_bytes(peak_bytes));

  const std::string facts = absl::StrJoin(parts, "  ");
  const size_t room = std::max<size_t>(page.width() - std::min(page.width(), facts.size() + 2), 24);
  const std::string name = cut_to_fit(recording_title(recording), room);
  page.line(name.empty() ? facts : fmt::format("{}  {}", name, facts), Tone::kStrong);
}

std::vector<std::string> describe_damage(const Diagnostics& diagnostics) {
  std::vector<std::string> lines;
  for (const DamageKind& kind : kDamageKinds) {
    if (const auto count = static_cast<int64_t>(diagnostics[kind.damage])) {
      lines.push_back(fmt::format("{} {}", format_counted(count, kind.noun), kind.fate));
    }
  }
  for (const Note& note : diagnostics.notes()) lines.push_back(note.text);
  return lines;
}

void add_damage(const Diagnostics& diagnostics, TextPage& page) {
  for (const std::string& line : describe_damage(diagnostics)) page.line(line, Tone::kWarning);
}

void add_rss_caveat(TextPage& page) {
  page.line(
      "RSS growth is not a list of leaks: it names the code that first touched each page, even if "
      "that freed it and other code kept it. `sonde heap` finds leaks.");
}

void add_caveats(const Profile& profile, const Selection& selection, TextPage& page) {
  page.line();
  page.line(describe_samples(profile, selection) + describe_completeness(profile, selection) + ".");
  if (selection.weight.kind != Weight::Kind::kWait && !selection.weight.is_sum &&
      selection.truncated_count * 10 > selection.sample_count) {
    page.line(
        fmt::format("A stack is cut where it is deeper than {}, or where code has neither unwind "
                    "information nor frame pointers.",
                    profile.heap ? "8192 frames" : "the copy that was sampled"));
  }
  if (profile.heap) add_access_caveat(profile, page);
  add_wait_caveat(profile, selection, page);
  add_kernel_caveat(profile, selection, page);
  if (selection.weight.kind == Weight::Kind::kRss) add_rss_caveat(page);
  add_symbol_caveats(profile, selection, page);
  add_damage(profile.diagnostics, page);
}

}  // namespace sonde
