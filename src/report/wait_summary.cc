#include "report/wait_summary.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/function_names.h"
#include "analysis/lock_blame.h"
#include "analysis/rows.h"
#include "analysis/wait_kinds.h"
#include "analysis/wait_names.h"
#include "analysis/wait_totals.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/target_report.h"
#include "report/units.h"

namespace sonde {
namespace {

constexpr size_t kMostWaitRows = 6;
constexpr size_t kMostIdleSites = 3;
constexpr size_t kMostLockCauses = 2;
constexpr size_t kMostBlamedRows = 3;
constexpr size_t kThreadNameWidth = 16;

std::string chain_of(const Profile& profile, FunctionId outer, FunctionId inner, size_t width,
                     bool is_direct = true) {
  const auto name_of = [&](FunctionId function) {
    return function ? public_name(profile.name_of(function)) : "";
  };
  return name_call(name_of(outer), name_of(inner), width, is_direct);
}

std::string describe_cause(const Profile& profile, const LockBlame::Cause& cause, size_t width) {
  const std::string place =
      chain_of(profile, cause.caller, cause.function, width, cause.is_caller_direct);
  if (!place.empty()) return fmt::format("{} in {}", describe_activity(cause.wait), place);
  if (cause.wait) return std::string(describe_activity(cause.wait));
  return profile.recording.kernel_sampled == false ? "ran between samples, or in the kernel"
                                                   : "ran between samples";
}

// Empty if it is not worth a line: no target is known, or only the bare addresses of locks.
std::string describe_targets(const WaitTotal& total, size_t width) {
  constexpr size_t kMostTargets = 3;
  const auto targets = largest_first(total.ns_by_target);
  const auto is_bare_address = [](const auto& target) {
    return target.first.starts_with(fmt::format("{}at ", kLockTargetPrefix));
  };
  if (targets.empty() || targets[0].second * 10 < total.total_ns ||
      std::ranges::all_of(first_rows(targets, kMostTargets), is_bare_address)) {
    return "";
  }
  std::vector<std::string> parts;
  for (const auto& [name, total_ns] : first_rows(targets, kMostTargets)) {
    parts.push_back(shorten_target(name, width / 2));
    if (targets.size() > 1 || total_ns * 10 < total.total_ns * 9) {
      parts.back() += fmt::format(" ({})", format_percent(total_ns, total.total_ns));
    }
  }
  if (targets.size() > kMostTargets) {
    parts.push_back(fmt::format("and {} more", targets.size() - kMostTargets));
  }
  return "on " + absl::StrJoin(parts, ", ");
}

// Adds up the idle waits of each function.
std::string describe_idle(const Profile& profile, const std::vector<WaitTotal>& totals,
                          int64_t least_ns) {
  std::map<std::pair<WaitKind, FunctionId>, int64_t> by_function;
  for (const WaitTotal& total : totals) {
    if (is_idle(total.kind)) {
      by_function[{total.kind, total.site.main_function()}] += total.total_ns;
    }
  }
  std::vector<std::string> parts;
  for (const auto& [key, total_ns] : largest_first(by_function)) {
    if (total_ns < least_ns || parts.size() == kMostIdleSites) break;
    const auto [kind, function] = key;
    const std::string name = function ? brief_name(profile.name_of(function), 28) : "elsewhere";
    parts.push_back(fmt::format("{}{} {}", kind == WaitKind::kJoin ? "join in " : "", name,
                                format_duration(total_ns)));
  }
  return absl::StrJoin(parts, ", ");
}

// A warning about the longest idle wait that may really be a stall. Empty if there is none.
std::string describe_doubt(const Profile& profile, const CallSiteFinder& finder,
                           const std::vector<WaitTotal>& totals, int64_t least_ns) {
  constexpr int64_t kFewestWaitsForEachThread = 3;
  for (const WaitTotal& total : totals) {
    if (total.kind != WaitKind::kIdle || total.total_ns < least_ns) continue;
    const StackId stack = *total.stacks.begin();
    const Primitive primitive = primitive_of(profile, stack);
    if (primitive == Primitive::kPythonLock) {
      return "A lock of Python's may be a contended threading.Lock, or a queue or a join.";
    }
    if (primitive == Primitive::kGoScheduler) {
      return "Goroutines' waits for locks, channels and the network are not seen: they hold no "
             "thread. Go's block profile has them (runtime/pprof).";
    }
    if (total.count < kFewestWaitsForEachThread * std::ssize(total.threads)) continue;
    if (primitive == Primitive::kJavaPark) {
      return "Unsafe_Park may be a contended lock of java.util.concurrent, or a queue.";
    }
    if (total.site.function && profile.functions[total.site.function].is_named &&
        purpose_by_names(profile, finder.own_functions(stack)) == Purpose::kUnknown) {
      return fmt::format("{} may wait for work, or in the middle of it: the recording cannot tell.",
                         brief_name(profile.name_of(total.site.function), 28));
    }
  }
  return "";
}

std::string_view name_of_kind(const Profile& profile, const WaitTotal& total) {
  if (total.kind != WaitKind::kLock) return wait_kind_name(total.kind);
  const Primitive primitive = primitive_of(profile, *total.stacks.begin());
  const auto is_alike = [&](StackId stack) { return primitive_of(profile, stack) == primitive; };
  if (!std::ranges::all_of(total.stacks, is_alike)) return "lock";
  if (primitive == Primitive::kGil) return "GIL";
  if (primitive == Primitive::kSafepoint) return "safepoint";
  return primitive == Primitive::kBarrier || primitive == Primitive::kOpenMp ? "barrier" : "lock";
}

std::string describe_waiters(const Profile& profile, const CallSiteFinder& finder,
                             const WaitTotal& total) {
  if (profile.threads.size() < 2) return "";
  const auto name_of = [&](ThreadId id) {
    return name_of_thread(profile, finder, profile.threads[id]);
  };
  const std::string name = name_of(*total.threads.begin());
  const auto is_namesake = [&](ThreadId id) { return name_of(id) == name; };
  if (!std::ranges::all_of(total.threads, is_namesake)) {
    return "in " + format_counted(std::ssize(total.threads), "thread");
  }
  return fmt::format("in {}{}", shorten_name(name, kThreadNameWidth),
                     total.threads.size() == 1 ? "" : fmt::format(" x{}", total.threads.size()));
}

// Where room is short, the library's function is dropped before the program's is cut.
std::string name_waiting_site(const Profile& profile, const CallSite& site, size_t width) {
  std::string chain = chain_of(profile, site.function, site.library_callee, width);
  if (!site.function || !contains(chain, "... > ")) return chain;
  return brief_name(public_name(profile.name_of(site.function)), width);
}

std::vector<ThreadId> threads_of(const WaitTotal& total) {
  return {total.threads.begin(), total.threads.end()};
}

struct ShownWait {
  const WaitTotal* total;
  std::string_view kind;
  std::string waiters;
  TextRows blame;
};

TextPage::Row wait_row(const Profile& profile, const ShownWait& shown, size_t width) {
  const WaitTotal& total = *shown.total;
  const CallSite& site = total.site;
  const size_t name_width = width * 40 / 100;
  // An inlined function is often a mere wrapper, such as a lock's guard.
  std::string place =
      total.is_told_by_caller || (site.is_inlined && site.caller)
          ? chain_of(profile, site.caller, site.function, name_width, total.is_caller_direct)
          : name_waiting_site(profile, site, name_width);
  if (place.empty() && total.kind != WaitKind::kCpu && shown.kind != "barrier") {
    place = "(no stack)";
  }
  TextPage::Row row{
      std::string(shown.kind),
      format_duration(total.total_ns),
      format_count(total.count),
      format_duration(total.longest_ns),
      fmt::format("{:.3f} s", static_cast<double>(total.longest_start_ns) / kNsPerSecond),
      place,
      shown.waiters,
      shorten_place(format_source_line(profile.strings[site.file], site.line), width / 3)};
  row.subjects[4] = {
      .threads = {total.longest_thread},
      .time_ns = Range<int64_t>{total.longest_start_ns, total.longest_start_ns + total.longest_ns},
      .weight = "wait",
      .function = site.main_function()};
  if (site.main_function()) {
    row.subjects[5] = {.weight = "wait", .function = site.main_function(), .line = site.line};
  }
  row.subjects[6] = {.threads = threads_of(total), .weight = "wait"};
  return row;
}

}  // namespace

std::string_view describe_activity(std::optional<WaitKind> wait) {
  if (!wait) return "computed";
  switch (*wait) {
    case WaitKind::kSleep: return "slept";
    case WaitKind::kDisk: return "waited for the disk";
    case WaitKind::kNetwork: return "waited for the network or a pipe";
    case WaitKind::kChild: return "waited for a child";
    case WaitKind::kPageFault: return "waited for a page fault";
    case WaitKind::kCpu: return "waited for a CPU";
    default: return "waited";
  }
}

std::string describe_holder(const Profile& profile, const LockBlame::Cause& cause, size_t width) {
  return fmt::format("{} {}{}", shorten_name(cause.thread_name, kThreadNameWidth),
                     describe_cause(profile, cause, width),
                     cause.inferred_ns * 2 > cause.total_ns ? " (inferred from timing)" : "");
}

TextRows explain_lock(const Profile& profile, const LockBlame& blame, size_t width) {
  TextRows lines;
  const auto share = [&](int64_t part_ns) { return format_percent(part_ns, blame.total_ns); };
  // Folding hides a part of every cause alike.
  const bool has_folded = profile.has_folded_spans();
  const int64_t followed_ns = blame.total_ns - (has_folded ? blame.unexplained_ns : 0);
  for (const LockBlame::Cause& cause : blame.causes) {
    if (lines.size() == kMostLockCauses || cause.total_ns * 10 < followed_ns) break;
    lines.push_back({fmt::format("{} of the lock time while {}", share(cause.total_ns),
                                 describe_holder(profile, cause, width))});
    lines.back().subjects[0] = {.threads = {cause.longest_thread},
                                .time_ns = cause.longest_ns,
                                .weight = "wall",
                                .function = cause.function};
  }
  if (blame.unexplained_ns * 5 > blame.total_ns) {
    lines.push_back({fmt::format("for {} of the lock time, the waker is not known{}",
                                 share(blame.unexplained_ns),
                                 has_folded                 ? ", or what it did was folded"
                                 : profile.coverage.wakeups ? ""
                                                            : "; --sched records it, as root")});
  }
  return lines;
}

bool add_wait_summary(const Profile& profile, bool with_waits_for_children, TextPage& page) {
  const std::vector<WaitTotal> totals = total_waits(profile);
  const int64_t least_ns = std::max<int64_t>(profile.recording.wall_ns() / 50, 2'000'000);
  const CallSiteFinder finder(profile);
  std::vector<ShownWait> shown;
  size_t lock_count = 0;
  for (const WaitTotal& total : totals) {
    if (total.kind == WaitKind::kChild && !with_waits_for_children) continue;
    const bool is_lock = total.kind == WaitKind::kLock;
    const bool has_room = shown.size() < kMostWaitRows || (is_lock && lock_count == 0);
    if (is_idle(total.kind) || total.total_ns < least_ns || !has_room) continue;
    // Locks come first, and together: only a lock has a holder to blame.
    shown.insert(is_lock ? shown.begin() + lock_count++ : shown.end(),
                 {&total, name_of_kind(profile, total), describe_waiters(profile, finder, total)});
  }
  const std::string idle = describe_idle(profile, totals, least_ns);
  if (shown.empty() && idle.empty()) return false;

  constexpr size_t kLeastBlameWidth = 63;  // these lines wrap, so a narrow page need not cut them
  for (ShownWait& wait : std::span(shown).first(std::min(lock_count, kMostBlamedRows))) {
    if (wait.kind == "safepoint") continue;  // it has no holder
    wait.blame = explain_lock(profile, blame_lock_waits(profile, *wait.total),
                              std::max(page.width() / 2, kLeastBlameWidth));
  }
  const auto add_rows = [&](size_t width, TextRows& rows) {
    for (const ShownWait& wait : shown) {
      rows.push_back(wait_row(profile, wait, width));
      rows.insert(rows.end(), wait.blame.begin(), wait.blame.end());
      // A runtime's own lock has a name in its row already.
      if (wait.kind == "GIL" || wait.kind == "safepoint") continue;
      if (std::string targets = describe_targets(*wait.total, page.width()); !targets.empty()) {
        rows.push_back({std::move(targets)});
        rows.back().subjects[0] = {
            .threads = threads_of(*wait.total), .weight = "wait", .is_of_targets = true};
      }
    }
  };
  page.heading("WAITING");
  page.fitted_table({{"", false, Tone::kStrong},
                     figures("total"),
                     figures("count"),
                     figures("longest"),
                     faint_figures("at"),
                     {},
                     details(),
                     details()},
                    add_rows);
  if (!idle.empty()) page.line("  idle, not counted: " + idle, Tone::kFaint);
  if (const std::string doubt = describe_doubt(profile, finder, totals, least_ns); !doubt.empty()) {
    page.line("  " + doubt);
  }
  return lock_count != 0;
}

}  // namespace sonde
