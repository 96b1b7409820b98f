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
#include "analysis/runtime_work.h"
#include "analysis/team_balance.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "report/heap_wording.h"
#include "report/origin_report.h"
#include "report/process_report.h"
#include "report/recording_text.h"
#include "report/schedule_report.h"
#include "report/slowest_report.h"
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

// The first two cells are left for its figures.
TextPage::Row hot_spot_row(const Profile& profile, const HotSpot& spot, size_t width) {
  const size_t side_width = width * 19 / 100;
  const CallSite site{.function = spot.function, .file = spot.file, .line = spot.line};
  TextPage::Row row{
      "", "",
      name_call(profile.name_of(spot.function),
                spot.inlined_callee ? profile.name_of(spot.inlined_callee) : "", width * 40 / 100),
      shorten_place(locate_site(profile, site), side_width + 4),
      describe_caller(profile, spot, side_width)};
  row.subjects[2] = {.function = spot.function};
  if (spot.caller) row.subjects[4] = {.function = spot.caller};
  return row;
}

// `work` has rows of its own, beside the `limit` others.
void add_hot_spots(const Profile& profile, const Selection& selection, size_t limit, TextPage& page,
                   const std::optional<RuntimeWork>& work = std::nullopt) {
  const std::vector<HotSpot> spots = find_hot_spots(profile, work ? work->rest : selection, limit);
  const int64_t total = selection.total.weight;
  const auto add_rows = [&](size_t width, TextRows& rows) {
    std::multimap<int64_t, TextPage::Row, std::greater<>> by_weight;
    for (const HotSpot& spot : spots) {
      by_weight.emplace(spot.weight, hot_spot_row(profile, spot, width));
    }
    if (work) {
      by_weight.insert({work->collecting, {"", "", "(garbage collection)"}});
      by_weight.insert({work->compiling, {"", "", "(JIT compilation)"}});
    }
    int64_t rest = total;
    const auto add_row = [&](int64_t weight, TextPage::Row row) {
      row[0] = format_percent(weight, total);
      row[1] = format_weight(selection.weight, weight);
      for (auto& [cell, subject] : row.subjects) subject.weight = selection.weight.name;
      rows.push_back(std::move(row));
      rest -= weight;
    };
    for (const auto& [weight, row] : by_weight) {
      if (rows.empty() || weight >= (total + 199) / 200) add_row(weight, row);
    }
    if (rest >= (total + 99) / 100 && rest != 0) add_row(rest, {"", "", "(all other functions)"});
  };
  page.heading(weight_title(profile, selection.weight));
  page.fitted_table({key_figures(), figures(), {}, details(), details()}, add_rows);
}

bool is_in_kernel(const Profile& profile, FunctionId function) {
  const ModuleId module = profile.functions[function].module;
  return module && profile.modules[module].kind == ModuleKind::kKernel;
}

// Follows the heaviest callee, and shows the calls at which the weight divides. In a large program
// with no hot function, those calls name the hot part.
void add_hottest_path(const Profile& profile, const Selection& selection, TextPage& page) {
  constexpr size_t kMostSteps = 5;
  const CallTree tree = CallTree::top_down(profile, selection, Inlined::kInTheirCallers);
  const int64_t total = selection.total.weight;
  TextRows rows;
  std::vector<std::string_view> names;
  FunctionId last_named;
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
      rows.back().subjects[2] = {.weight = selection.weight.name, .function = last_named};
      names.clear();
    }
    if (!next) break;
    node = next;
    // An interpreter, or a recursion, comes through one function again and again.
    const std::string_view name = profile.name_of(node->function);
    if (profile.functions[node->function].is_named && !is_start_up_code(name) &&
        seen.insert(name).second) {
      names.push_back(name);
      last_named = node->function;
    }
  }
  if (rows.empty()) return;
  page.heading("HOTTEST PATH");
  page.table({key_figures(), figures(), {}}, rows);
}

void add_thread_groups(const Profile& profile, const Selection& selection, TextPage& page) {
  std::map<std::string_view, int64_t> weights;
  HashMap<std::string_view, std::vector<ThreadId>> members;
  for (const Selection::ThreadPart& part : selection.threads) {
    weights[profile.threads[part.thread].name] += part.total.weight;
    members[profile.threads[part.thread].name].push_back(part.thread);
  }
  if (weights.size() < 2) return;
  TextRows rows;
  for (const auto& [name, weight] : largest_first(weights)) {
    if (rows.size() == kMostThreadGroups) break;
    const std::vector<ThreadId>& threads = members[name];
    rows.push_back({format_percent(weight, selection.total.weight),
                    format_weight(selection.weight, weight), shorten_name(name, page.width() / 2),
                    threads.size() > 1 ? format_counted(std::ssize(threads), "thread") : ""});
    rows.back().subjects[2] = {.threads = threads, .weight = selection.weight.name};
  }
  page.heading(title_of_threads(profile));
  page.table({key_figures(), figures(), {}, details()}, rows);
}

void add_uneven_team(const Profile& profile, const Selection& cpu, TextPage& page) {
  const std::optional<UnevenTeam> team = find_uneven_team(profile, cpu);
  if (!team) return;
  page.line_about(
      {.weight = cpu.weight.name, .function = team->function},
      fmt::format("Out of balance: of {} threads that run {}, one computed for {} and another for "
                  "{}. Shared "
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
  return knows_all_cpu && recording.wall_ns() > 100 * kNsPerMs && cpu_ns * 2 < recording.wall_ns();
}

// Whether a mostly waiting program waits for a CPU. False if locks take longer: a lock's holder
// can be named, and a busy machine only lengthens waits for locks.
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
             count < kFewestSamplesToTrust && (selection.weight.has_counts || count <= 0) &&
             !(selection.weight.is_sum && selection.weight.has_waits())) {
    const char* remedy = recording.sampler == kPollingSampler || profile.holds_only_sums()
                             ? "run it for longer"
                             : "run it for longer, or raise --rate";
    page.line(fmt::format("{}: {}.", count <= 0 ? "No samples" : "Too few samples to go by",
                          outcome.shell_status() == 0 ? remedy
                          : outcome.signal == 0       ? "the program failed"
                                                      : "the program was killed"));
  }
}

// None for the whole system, or a part of the time: those have no single end for a critical path.
std::optional<ProcessReport> report_on_processes(const Profile& profile,
                                                 const Selection& selection) {
  const auto is_child = [](const Process& process) {
    return process.parent && !process.replaced_parent;
  };
  if (profile.coverage.all_cpus || profile.recording.kept_ns ||
      std::ranges::none_of(profile.processes, is_child)) {
    return {};
  }
  ProcessReport report(profile, selection);
  return report.delegates() ? std::optional(std::move(report)) : std::nullopt;
}

// Beside a time, those that tell of something else.
void add_other_events(const Profile& profile, const Selection& selection, TextPage& page) {
  size_t count = 0;
  for (const Weight& weight : available_weights(profile)) {
    if (!selection.weight.is_time() || !weight.event || weight.event == selection.weight.event ||
        selection.counts_by_event[weight.event] == 0) {
      continue;
    }
    const bool tells_more = weight.is_sum ? weight.kind == Weight::Kind::kWait
                                          : !profile.events[weight.event].measures_cpu();
    if (tells_more && ++count <= 2) {
      add_hot_spots(profile, select_samples(profile, weight), kMostLesserHotSpots, page);
    }
  }
}

// Even a stripped CPython exports this.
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
    return profile.strings[function.name].starts_with("py::") ||
           module_name(profile, function.module) == module_name_of(Language::kPython);
  };
  if (profile.heap && maps_python_arenas(profile)) {
    page.line("Python's small objects are in a pool of its own. PYTHONMALLOC=malloc counts each.");
  } else if (!profile.heap && std::ranges::none_of(profile.functions, is_python_code)) {
    page.line("These are the interpreter's functions. From Python 3.12, -X perf shows your own.");
  }
}

}  // namespace

void add_live_view(const Profile& profile, size_t most_functions, TextPage& page) {
  const Selection selection = select_samples(profile, find_weight(profile, ""));
  add_headline(profile, selection, page);
  if (selection.total.weight != 0) add_hot_spots(profile, selection, most_functions, page);
  add_wait_summary(profile, true, page);
  add_outliers(profile, page);
  add_caveats(profile, selection, page);
}

Finding add_summary(const Profile& profile, TextPage& page) {
  constexpr size_t kMostTasks = 8;
  if (is_scheduler_trace(profile)) {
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
  // The main finding comes first, and gets the most rows.
  const bool is_build = processes && processes->programs.size() >= kFewestProgramsOfBuild;
  const bool has_outliers = !is_build && add_outliers(profile, page);
  if (processes) add_process_text(*processes, kMostProcessRows, page);
  const bool leads_with_lock = is_waiting && add_wait_summary(profile, !is_build, page);
  const bool leads_with_cpu = !is_waiting && !is_build;
  const std::optional<RuntimeWork> work = find_runtime_work(profile, selection);
  if (selection.total.weight != 0) {
    add_hot_spots(profile, selection, leads_with_cpu ? kMostHotSpots : kMostLesserHotSpots, page,
                  work);
  }
  if (leads_with_cpu &&
      (selection.total.samples >= kFewestSamplesToTrust || !selection.weight.has_counts)) {
    add_hottest_path(profile, work ? work->rest : selection, page);
    add_thread_groups(profile, selection, page);
  }
  if (leads_with_cpu) add_wait_summary(profile, true, page);
  if (profile.coverage.memory_growth) {
    add_hot_spots(profile, select_samples(profile, find_weight(profile, "rss")),
                  kMostLesserHotSpots, page);
    add_rss_caveat(page);
  }
  add_other_events(profile, selection, page);
  add_origins(profile, selection, kMostOrigins, page);
  add_caveats(profile, selection, page);
  add_python_advice(profile, selection, page);
  if (is_build) return Finding::kProcesses;
  if (leads_with_lock) return Finding::kLocks;
  if (has_outliers) return Finding::kSlowSpans;
  if (is_waiting && profile.coverage.switches) return Finding::kWaiting;
  return selection.total.weight == 0 ? Finding::kNothing : Finding::kCpu;
}

}  // namespace sonde
