#include "report/summary.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/call_sites.h"
#include "analysis/call_tree.h"
#include "analysis/cpu_use.h"
#include "analysis/function_names.h"
#include "analysis/hot_spots.h"
#include "analysis/rows.h"
#include "analysis/team_balance.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "report/heap_wording.h"
#include "report/origin_report.h"
#include "report/process_report.h"
#include "report/recording_text.h"
#include "report/schedule_report.h"
#include "report/units.h"
#include "report/wait_summary.h"

namespace sonde {
namespace {

constexpr size_t kMostHotSpots = 8;
constexpr size_t kMostLesserHotSpots = 3;
constexpr size_t kMostThreadGroups = 4;
constexpr size_t kMostProcessRows = 5;
constexpr size_t kFewestProgramsOfBuild = 3;
constexpr size_t kMostOrigins = 5;
constexpr int64_t kFewestSamplesToTrust = 20;

std::string describe_caller(const Profile& profile, const HotSpot& spot, size_t width) {
  if (!spot.caller) return "";
  const bool has_others = spot.caller_weight < spot.weight - spot.weight / 100;
  return fmt::format("{}from {}",
                     has_others ? format_percent(spot.caller_weight, spot.weight) + " " : "",
                     brief_name(profile.name_of(spot.caller), width));
}

void add_hot_spot_rows(const Profile& profile, const Selection& selection,
                       std::span<const HotSpot> spots, size_t width, TextRows& rows) {
  const size_t side_width = width * 19 / 100;
  const int64_t total = selection.total.weight;
  int64_t rest = total;
  for (const HotSpot& spot : spots) {
    if (!rows.empty() && spot.weight < (total + 199) / 200) break;
    const CallSite site{.function = spot.function, .file = spot.file, .line = spot.line};
    rows.push_back({format_percent(spot.weight, total),
                    format_weight(selection.weight, spot.weight),
                    name_call(profile.name_of(spot.function),
                              spot.inlined_callee ? profile.name_of(spot.inlined_callee) : "",
                              width * 40 / 100),
                    shorten_place(locate_site(profile, site), side_width + 4),
                    describe_caller(profile, spot, side_width)});
    rest -= spot.weight;
  }
  if (rest >= (total + 99) / 100 && rest != 0) {
    rows.push_back({format_percent(rest, total), format_weight(selection.weight, rest),
                    "(all other functions)"});
  }
}

void add_hot_spots(const Profile& profile, const Selection& selection, size_t limit,
                   TextPage& page) {
  const std::vector<HotSpot> spots = find_hot_spots(profile, selection, limit);
  page.heading(weight_title(profile, selection.weight));
  const auto add_rows = [&](size_t width, TextRows& rows) {
    add_hot_spot_rows(profile, selection, spots, width, rows);
  };
  page.fitted_table({key_figures(), figures(), {}, details(), details()}, add_rows);
}

bool is_in_kernel(const Profile& profile, FunctionId function) {
  const ModuleId module = profile.functions[function].module;
  return module && profile.modules[module].kind == ModuleKind::kKernel;
}

// Follows the heaviest callee, and shows the calls at which the weight divides. In a large program
// no one function is hot, and these say which part is.
void add_hottest_path(const Profile& profile, const Selection& selection, TextPage& page) {
  constexpr size_t kMostSteps = 5;
  const CallTree tree = CallTree::top_down(profile, selection, Inlined::kInTheirCallers);
  const int64_t total = selection.total.weight;
  TextRows rows;
  std::vector<std::string_view> names;
  HashSet<std::string_view> seen;
  for (const CallTree::Node* node = &tree[kRootCall]; rows.size() < kMostSteps;) {
    const CallTree::Node* next = node->children.empty() ? nullptr : &tree[node->children[0]];
    if (next && (next->total.weight * 10 < total || is_in_kernel(profile, next->function))) {
      next = nullptr;
    }
    if (!names.empty() && (!next || next->total.weight * 10 < node->total.weight * 8)) {
      const size_t shown = std::min<size_t>(names.size(), 3);
      std::vector<std::string> chain;
      if (shown < names.size()) chain.emplace_back("...");
      for (const std::string_view name : std::span(names).last(shown)) {
        chain.push_back(brief_name(name, (page.width() - 30) / shown));
      }
      rows.push_back({format_percent(node->total.weight, total),
                      format_weight(selection.weight, node->total.weight),
                      absl::StrJoin(chain, " > ")});
      names.clear();
    }
    if (!next) break;
    node = next;
    // An interpreter, or a recursion, comes through one function again and again.
    const std::string_view name = profile.name_of(node->function);
    if (profile.functions[node->function].is_named && !is_start_up_code(name) &&
        seen.insert(name).second) {
      names.push_back(name);
    }
  }
  if (rows.empty()) return;
  page.heading("HOTTEST PATH");
  page.table({key_figures(), figures(), {}}, rows);
}

void add_thread_groups(const Profile& profile, const Selection& selection, TextPage& page) {
  std::map<std::string_view, int64_t> weights;
  HashMap<std::string_view, int64_t> counts;
  for (const Selection::ThreadPart& part : selection.threads) {
    weights[profile.threads[part.thread].name] += part.total.weight;
    ++counts[profile.threads[part.thread].name];
  }
  if (weights.size() < 2) return;
  TextRows rows;
  for (const auto& [name, weight] : largest_first(weights)) {
    if (rows.size() == kMostThreadGroups) break;
    rows.push_back({format_percent(weight, selection.total.weight),
                    format_weight(selection.weight, weight), shorten_name(name, page.width() / 2),
                    counts[name] > 1 ? format_counted(counts[name], "thread") : ""});
  }
  page.heading("THREADS");
  page.table({key_figures(), figures(), {}, details()}, rows);
}

void add_uneven_team(const Profile& profile, const Selection& cpu, TextPage& page) {
  const std::optional<UnevenTeam> team = find_uneven_team(profile, cpu);
  if (!team) return;
  page.line(fmt::format(
      "Out of balance: of {} threads that run {}, one computed for {} and another for {}. Shared "
      "evenly, it would be {} each.",
      team->thread_count, brief_name(profile.name_of(team->function), page.width() / 3),
      format_duration(team->most_ns), format_duration(team->least_ns),
      format_duration(team->mean_ns)));
}

// Whether, on average, less than half a CPU was in use.
bool is_mostly_waiting(const Profile& profile, const Selection& selection) {
  const Recording& recording = profile.recording;
  // Unsampled kernel time is computing too, so the samples alone cannot tell.
  int64_t run_ns = 0;
  for (const Thread& thread : profile.threads) run_ns += time_in(thread, is_running);
  const std::optional<Outcome>& outcome = recording.outcome;
  const int64_t cpu_ns = std::max(
      {selection.total.weight, run_ns, outcome ? outcome->user_ns + outcome->system_ns : 0});
  const bool knows_all_cpu =
      selection.weight.is_time() &&
      (outcome || recording.kernel_sampled == true || profile.coverage.switches);
  return knows_all_cpu && recording.duration_ns > 100 * kNsPerMs &&
         cpu_ns * 2 < recording.duration_ns;
}

// Whether a program that is mostly waiting does so for a CPU. Not if it waits longer for locks:
// their holders can be named, and a busy machine only makes those waits longer.
bool is_kept_from_cpu(const Profile& profile) {
  const std::vector<ThreadId> threads = choose_threads(profile, {});
  int64_t lock_ns = 0;
  for (const ThreadId id : threads) {
    profile.threads[id].for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.kind == WaitKind::kLock) lock_ns = saturating_sum(lock_ns, end_ns - span.start_ns);
    });
  }
  return queued_time_of(profile, threads, kAllTime) > lock_ns &&
         queue_more_than_sleep(profile, threads);
}

enum class Pace : uint8_t { kComputing, kKeptFromCpu, kWaiting };

Pace find_pace(const Profile& profile, const Selection& selection) {
  if (!is_mostly_waiting(profile, selection)) return Pace::kComputing;
  return is_kept_from_cpu(profile) ? Pace::kKeptFromCpu : Pace::kWaiting;
}

void add_verdict(const Profile& profile, Pace pace, const Selection& selection, TextPage& page) {
  const Recording& recording = profile.recording;
  const Outcome outcome = recording.outcome.value_or(Outcome());
  if (pace == Pace::kWaiting) {
    page.line("Mostly waiting, not computing.");
  } else if (pace == Pace::kKeptFromCpu) {
    page.line(fmt::format(
        "Mostly waiting for a CPU: {} ready to run, on a busy machine or under a quota.",
        format_duration(queued_time_of(profile, choose_threads(profile, {}), kAllTime))));
  } else if (profile.has_only_user_time() && outcome.system_ns > outcome.user_ns + 50 * kNsPerMs) {
    page.line("Mostly in the kernel, which was not sampled.");
  } else if (const int64_t count = selection.total.samples - selection.stackless_count;
             count < kFewestSamplesToTrust) {
    const char* remedy = recording.sampler == kPollingSampler
                             ? "run it for longer"
                             : "run it for longer, or raise --rate";
    page.line(fmt::format("{}: {}.", count <= 0 ? "No samples" : "Too few samples to go by",
                          outcome.shell_status() == 0 ? remedy
                          : outcome.signal == 0       ? "the program failed"
                                                      : "the program was killed"));
  }
}

// None for a recording of the whole system, which has no single end for a critical path.
std::optional<ProcessReport> report_on_processes(const Profile& profile,
                                                 const Selection& selection) {
  const auto is_child = [](const Process& process) {
    return process.parent && !process.replaced_parent;
  };
  if (profile.coverage.all_cpus || std::ranges::none_of(profile.processes, is_child)) return {};
  ProcessReport report(profile, selection);
  return report.delegates() ? std::optional(std::move(report)) : std::nullopt;
}

// Even a stripped interpreter exports it.
constexpr std::string_view kInterpreterLoop = "_PyEval_EvalFrameDefault";

bool is_mostly_python(const Profile& profile, const Selection& selection) {
  const auto name_of = [&](const Function& function) { return profile.strings[function.name]; };
  if (std::ranges::count(profile.functions, kInterpreterLoop, name_of) == 0) return false;
  const StackFilter is_in_python(profile, {.functions = {std::string(kInterpreterLoop)}});
  int64_t weight = 0;
  selection.for_each_stack([&](StackId stack, const Amount& amount) {
    if (is_in_python(stack)) weight += amount.weight;
  });
  return weight * 2 > selection.total.weight;
}

// Whether Python's own allocator is in use. The environment is not saved, and functions may have no
// names, so this goes by the size of its arenas: 1 MiB, or 256 KiB before Python 3.10.
bool maps_python_arenas(const Profile& profile) {
  const auto is_of_arenas = [](const HeapSite& site) {
    const auto bytes =
        static_cast<size_t>(site.total.bytes / std::max<int64_t>(site.total.blocks, 1));
    return bytes == kMiB || bytes == 256 * kKiB;
  };
  return std::ranges::any_of(profile.threads, [&](const Thread& thread) {
    return std::ranges::any_of(thread.mapping_sites, is_of_arenas);
  });
}

// If the program is CPython, and was run without the setting that shows its functions or its
// objects, adds a line that names the setting.
void add_python_advice(const Profile& profile, const Selection& selection, TextPage& page) {
  if (!is_mostly_python(profile, selection)) return;
  const auto is_python_code = [&](const Function& function) {
    return profile.strings[function.name].starts_with("py::");
  };
  if (profile.heap && maps_python_arenas(profile)) {
    page.line("Python's small objects are in a pool of its own. PYTHONMALLOC=malloc counts each.");
  } else if (!profile.heap && std::ranges::none_of(profile.functions, is_python_code)) {
    page.line("These are the interpreter's functions. From Python 3.12, -X perf shows your own.");
  }
}

}  // namespace

Finding add_summary(const Profile& profile, TextPage& page) {
  constexpr size_t kMostTasks = 8;
  if (profile.coverage.switches && profile.events.empty()) {
    add_schedule_overview({profile, analyze_schedule(profile), kMostTasks}, page);
    return Finding::kSchedule;
  }
  const Selection selection = select_samples(profile, find_weight(profile, ""));
  add_headline(profile, selection, page);
  const std::optional<ProcessReport> processes = report_on_processes(profile, selection);
  if (profile.heap) {
    add_heap_summary(profile, page);
    if (processes) add_program_totals(*processes, kMostProcessRows, page);
    add_caveats(profile, selection, page);
    add_python_advice(profile, selection, page);
    return Finding::kHeap;
  }
  const Pace pace = find_pace(profile, selection);
  const bool is_waiting = pace == Pace::kWaiting;
  add_verdict(profile, pace, selection, page);
  if (selection.weight.kind == Weight::Kind::kCpu) add_uneven_team(profile, selection, page);
  // Whichever is the answer comes first, and gets the room.
  if (processes) add_process_text(*processes, kMostProcessRows, page);
  const bool is_build = processes && processes->programs.size() >= kFewestProgramsOfBuild;
  const bool leads_with_lock = is_waiting && add_wait_summary(profile, !is_build, page);
  if (selection.total.weight != 0) {
    add_hot_spots(profile, selection, is_waiting || is_build ? kMostLesserHotSpots : kMostHotSpots,
                  page);
  }
  if (!is_waiting && !is_build && selection.total.samples >= kFewestSamplesToTrust) {
    add_hottest_path(profile, selection, page);
    add_thread_groups(profile, selection, page);
  }
  if (!is_waiting && !is_build) add_wait_summary(profile, true, page);
  if (profile.coverage.memory_growth) {
    add_hot_spots(profile, select_samples(profile, find_weight(profile, "rss")),
                  kMostLesserHotSpots, page);
    add_rss_caveat(page);
  }
  size_t other_count = 0;
  for (const EventId id : profile.events.ids()) {
    if (!selection.weight.is_time() || profile.events[id].measures_cpu() ||
        selection.counts_by_event[id] == 0 || ++other_count > 2) {
      continue;
    }
    add_hot_spots(profile, select_samples(profile, {Weight::Kind::kEvent, id}), kMostLesserHotSpots,
                  page);
  }
  add_origins(profile, selection, kMostOrigins, page);
  add_caveats(profile, selection, page);
  add_python_advice(profile, selection, page);
  if (is_build) return Finding::kProcesses;
  if (leads_with_lock) return Finding::kLocks;
  if (is_waiting && profile.coverage.switches) return Finding::kWaiting;
  return selection.total.weight == 0 ? Finding::kNothing : Finding::kCpu;
}

}  // namespace sonde
