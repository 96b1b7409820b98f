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
#include "analysis/team_balance.h"
#include "base/clock.h"
#include "report/heap_report.h"
#include "report/origin_report.h"
#include "report/process_report.h"
#include "report/python_advice.h"
#include "report/recording_text.h"
#include "report/schedule_report.h"
#include "report/short_names.h"
#include "report/units.h"
#include "report/wait_summary.h"

namespace sonde {
namespace {

using Tone = TextPage::Tone;

constexpr size_t kMostHotSpots = 8;
constexpr size_t kMostLesserHotSpots = 3;
constexpr size_t kMostThreadGroups = 4;
constexpr size_t kMostProcessRows = 5;
constexpr size_t kFewestProgramsOfBuild = 3;
constexpr size_t kMostOrigins = 5;
constexpr int64_t kFewestSamplesToTrust = 20;

std::string describe_place(const Profile& profile, const HotSpot& spot) {
  if (spot.line != 0) return format_source_line(profile.strings[spot.file], spot.line);
  const Function& function = profile.functions[spot.function];
  return function.module && function.is_named ? profile.modules[function.module].name : "";
}

std::string describe_caller(const Profile& profile, const HotSpot& spot, size_t width) {
  if (!spot.caller) return "";
  const bool has_others = spot.caller_weight < spot.weight - spot.weight / 100;
  return fmt::format("{}from {}",
                     has_others ? format_percent(spot.caller_weight, spot.weight) + " " : "",
                     brief_name(profile.name_of(spot.caller), width));
}

std::vector<TextPage::Row> hot_spot_rows(const Profile& profile, const Selection& selection,
                                         std::span<const HotSpot> spots, size_t width) {
  const size_t side_width = width * 19 / 100;
  const int64_t total = selection.total.weight;
  int64_t rest = total;
  std::vector<TextPage::Row> rows;
  for (const HotSpot& spot : spots) {
    if (!rows.empty() && spot.weight < (total + 199) / 200) break;
    rows.push_back({format_percent(spot.weight, total),
                    format_weight(selection.weight, spot.weight),
                    name_call(profile.name_of(spot.function),
                              spot.inlined_callee ? profile.name_of(spot.inlined_callee) : "",
                              width * 40 / 100),
                    shorten_place(describe_place(profile, spot), side_width + 4),
                    describe_caller(profile, spot, side_width)});
    rest -= spot.weight;
  }
  if (rest >= (total + 99) / 100 && rest != 0) {
    rows.push_back({format_percent(rest, total), format_weight(selection.weight, rest),
                    "(all other functions)"});
  }
  return rows;
}

void add_hot_spots(const Profile& profile, const Selection& selection, size_t limit,
                   TextPage& page) {
  const std::vector<HotSpot> spots = find_hot_spots(profile, selection, limit);
  page.heading(weight_title(profile, selection.weight));
  page.fitted_table({{"", true, Tone::kStrong},
                     {"", true},
                     {},
                     {"", false, Tone::kFaint},
                     {"", false, Tone::kFaint}},
                    [&](size_t width) { return hot_spot_rows(profile, selection, spots, width); });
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
  std::vector<TextPage::Row> rows;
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
  page.table({{"", true, Tone::kStrong}, {"", true}, {}}, rows);
}

void add_thread_groups(const Profile& profile, const Selection& selection, TextPage& page) {
  struct Group {
    std::string name;
    int64_t weight = 0;
    int64_t count = 0;
  };
  std::map<std::string_view, Group> by_name;
  for (const Selection::ThreadPart& part : selection.threads) {
    const std::string& name = profile.threads[part.thread].name;
    Group& group = by_name.try_emplace(name, Group{name}).first->second;
    group.weight += part.total.weight;
    ++group.count;
  }
  if (by_name.size() < 2) return;
  std::vector<Group> groups;
  for (const auto& entry : by_name) groups.push_back(entry.second);
  std::ranges::stable_sort(groups, std::greater(), &Group::weight);
  groups.resize(std::min(groups.size(), kMostThreadGroups));
  std::vector<TextPage::Row> rows;
  for (const Group& group : groups) {
    rows.push_back({format_percent(group.weight, selection.total.weight),
                    format_weight(selection.weight, group.weight),
                    shorten_name(group.name, page.width() / 2),
                    group.count > 1 ? format_counted(group.count, "thread") : ""});
  }
  page.heading("THREADS");
  page.table({{"", true, Tone::kStrong}, {"", true}, {}, {"", false, Tone::kFaint}}, rows);
}

void add_uneven_team(const Profile& profile, TextPage& page) {
  const std::optional<UnevenTeam> team = find_uneven_team(profile);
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
  for (const Thread& thread : profile.threads) {
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.state == RunState::kRunning) run_ns += end_ns - span.start_ns;
    });
  }
  const std::optional<Outcome>& outcome = recording.outcome;
  const int64_t cpu_ns = std::max(
      {selection.total.weight, run_ns, outcome ? outcome->user_ns + outcome->system_ns : 0});
  const bool knows_all_cpu =
      selection.weight.is_time() &&
      (outcome || recording.kernel_sampled == true || profile.coverage.switches);
  return knows_all_cpu && recording.duration_ns > 100 * kNsPerMs &&
         cpu_ns * 2 < recording.duration_ns;
}

// Of a program that is mostly waiting. A queue for a lock outranks one for a CPU: it has someone to
// blame, and a busy machine only makes it longer.
bool is_kept_from_cpu(const Profile& profile) {
  const std::vector<ThreadId> threads = choose_threads(profile, {});
  int64_t lock_ns = 0;
  for (const ThreadId id : threads) {
    profile.threads[id].for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.kind == WaitKind::kLock) lock_ns = saturating_sum(lock_ns, end_ns - span.start_ns);
    });
  }
  if (queued_time_of(profile, threads, {0, INT64_MAX}) <= lock_ns) return false;
  const TimeOffCpu off_cpu = time_off_cpu(profile, threads);
  return off_cpu.queued_ns > off_cpu.asleep_ns;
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
        format_duration(queued_time_of(profile, choose_threads(profile, {}), {0, INT64_MAX}))));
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

// A whole system has no one end that a path could lead to.
std::optional<ProcessReport> report_on_processes(const Profile& profile,
                                                 const Selection& selection) {
  const auto is_child = [](const Process& process) {
    return process.parent && !process.replaced_parent;
  };
  if (profile.coverage.all_cpus || std::ranges::none_of(profile.processes, is_child)) return {};
  ProcessReport report(profile, selection);
  return report.delegates() ? std::optional(std::move(report)) : std::nullopt;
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
  add_uneven_team(profile, page);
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
