#include <fmt/format.h>

#include "analysis/function_names.h"
#include "analysis/rows.h"
#include "analysis/wait_kinds.h"
#include "base/clock.h"
#include "report/slowest_report.h"
#include "report/target_report.h"
#include "report/units.h"
#include "report/wait_summary.h"

namespace sonde {
namespace {

std::string_view span_noun(const Slowest& slowest) { return slowest.are_turns ? "turn" : "span"; }

std::string name_of_span_thread(const Profile& profile, ThreadId id) {
  return shorten_name(name_of_thread(profile, CallSiteFinder(profile), profile.threads[id]), 20);
}

// Such as "request", or "redis-server, waiting in aeApiPoll".
std::string name_of_group(const Profile& profile, const Slowest& slowest,
                          const Slowest::Group& group, size_t width) {
  if (!slowest.are_turns) return cut_to_fit(group.group.name, width);
  std::string name = name_of_span_thread(profile, group.threads[0]);
  if (group.threads.size() > 1) name += fmt::format(" x{}", group.threads.size());
  if (const FunctionId function = group.group.waits_in) {
    name += ", waiting in " + brief_name(public_name(profile.name_of(function)), width);
  } else {
    name += ", each started for its turn";
  }
  return name;
}

Subject subject_of_span(const Profile& profile, const Slowest& slowest,
                        const Slowest::Span& entry) {
  const std::vector<SpanCause>& causes = slowest.groups[entry.group_index].causes;
  return {.threads = {entry.span.thread},
          .time_ns = entry.span.time_ns,
          .weight = profile.coverage.switches ? "wall" : "",
          .function = entry.cause_index < causes.size() ? causes[entry.cause_index].function
                                                        : FunctionId()};
}

// Its longest span. With `cause`, the longest that is mostly of that, if there is one.
Subject subject_of_group(const Profile& profile, const Slowest& slowest,
                         const Slowest::Group& group, const SpanCause* cause = nullptr) {
  const auto longest = std::ranges::find_if(slowest.spans, [&](const Slowest::Span& entry) {
    return &slowest.groups[entry.group_index] == &group &&
           (!cause || std::cmp_equal(entry.cause_index, cause - group.causes.data()));
  });
  if (longest != slowest.spans.end()) return subject_of_span(profile, slowest, *longest);
  Subject subject = cause ? subject_of_group(profile, slowest, group) : Subject{group.threads};
  subject.function = cause ? cause->function : FunctionId();
  return subject;
}

void add_cause_rows(const Profile& profile, const Slowest& slowest, const Slowest::Group& group,
                    size_t most_rows, TextPage& page) {
  int64_t all_ns = 0;
  for (const SpanCause& cause : group.causes) all_ns += cause.extra_ns;
  TextRows rows;
  for (const SpanCause& cause : first_rows(group.causes, most_rows)) {
    if (cause.extra_ns * 20 < all_ns && !rows.empty()) break;
    rows.push_back({format_percent(cause.extra_ns, all_ns), "+" + format_duration(cause.extra_ns),
                    (cause.kind == SpanCause::Kind::kCpu ? "computed in " : "") +
                        name_cause(profile, cause, page.width() / 3),
                    cause.is_more_of_the_same ? "as usual ones do, but more" : ""});
    rows.back().subjects[2] = subject_of_group(profile, slowest, group, &cause);
    if (!cause.holders) continue;
    const TextRows holders = explain_lock(profile, *cause.holders, page.width() / 2);
    rows.insert(rows.end(), holders.begin(), holders.end());
  }
  page.table({key_figures(), figures(), {}, details()}, rows);
}

void add_spread_table(const Profile& profile, const Slowest& slowest, size_t most_rows,
                      TextPage& page) {
  TextRows rows;
  for (const Slowest::Group& group : first_rows(slowest.groups, most_rows)) {
    const auto& [count, p50_ns, p90_ns, p99_ns, max_ns] = group.spread;
    rows.push_back({format_count(count), format_duration(p50_ns), format_duration(p90_ns),
                    format_duration(p99_ns), format_duration(max_ns),
                    name_of_group(profile, slowest, group, page.width() / 4)});
    rows.back().subjects[4] = subject_of_group(profile, slowest, group);
    rows.back().subjects[5] = {.threads = group.threads};
  }
  page.heading(slowest.are_turns ? "TURNS" : "SPANS");
  page.table({figures("count"),
              figures("p50"),
              figures("p90"),
              figures("p99"),
              key_figures("max"),
              {slowest.are_turns ? "thread" : "name"}},
             rows);
  page.rows_left_out(slowest.groups.size() - rows.size());
}

void add_span_table(const Profile& profile, const Slowest& slowest, size_t most_rows,
                    TextPage& page) {
  TextRows rows;
  for (const Slowest::Span& entry : first_rows(slowest.spans, most_rows)) {
    const auto& [span, group_index, cause_index] = entry;
    const Slowest::Group& group = slowest.groups[group_index];
    rows.push_back({format_duration(span.length_ns()),
                    fmt::format("{:.3f} s", static_cast<double>(span.time_ns.begin) / kNsPerSecond),
                    slowest.are_turns ? "" : cut_to_fit(group.group.name, page.width() / 5),
                    name_of_span_thread(profile, span.thread),
                    std::to_string(profile.threads[span.thread].tid),
                    cause_index < group.causes.size()
                        ? name_cause(profile, group.causes[cause_index], page.width() / 4)
                        : ""});
    rows.back().subjects[1] = subject_of_span(profile, slowest, entry);
  }
  page.heading("SLOWEST");
  page.table({key_figures("length"),
              faint_figures("at"),
              {"name"},
              details("thread"),
              faint_figures("tid"),
              {"mostly"}},
             rows);
}

void add_turn_caveats(const Profile& profile, const Slowest& slowest, TextPage& page) {
  int64_t saturated_ns = 0;
  for (const Slowest::Group& group : slowest.groups) saturated_ns += group.group.saturated_ns;
  page.line();
  page.line(
      "A turn lasts from a thread's wait for work until its next, and may serve several "
      "requests.");
  if (saturated_ns * 100 > profile.recording.duration_ns) {
    page.line(
        fmt::format("For {}, threads found more work without sleeping. Of that time only the "
                    "long turns are counted.",
                    format_duration(saturated_ns)));
  }
  if (profile.coverage.rough_switches) {
    page.line(
        "Polling sees only long turns and waits, so the count and the percentiles are rough.");
  }
}

int64_t extra_ns_without_cpu(const Slowest::Group& group) {
  const auto found = std::ranges::find(group.causes, WaitKind::kCpu, &SpanCause::wait);
  return found == group.causes.end() ? 0 : found->extra_ns;
}

bool is_of_machine(const SpanCause& cause, const Slowest::Group& group, const Profile& profile) {
  // Without the wake-ups, a sleep includes the wait for a CPU that follows it.
  const bool may_be_late_wakeup = cause.wait == WaitKind::kSleep && !profile.coverage.wakeups &&
                                  extra_ns_without_cpu(group) * 4 >= cause.extra_ns;
  return cause.kind == SpanCause::Kind::kUnsampled || cause.wait == WaitKind::kCpu ||
         !cause.function || may_be_late_wakeup;
}

// A busy machine delays every thread, so what a program does to itself counts for more.
int64_t weight_of(const Slowest::Group& group, const Profile& profile) {
  int64_t weight = 0;
  for (const SpanCause& cause : group.causes) {
    weight += cause.extra_ns / (is_of_machine(cause, group, profile) ? 4 : 1);
  }
  return weight;
}

bool is_worth_telling(const Slowest::Group& group, bool are_turns, const Profile& profile) {
  // Any machine now and then keeps a thread from its CPU for a few milliseconds.
  constexpr int64_t kShortestHiccupNs = 50 * kNsPerMs;
  const bool may_be_hiccups = group.spread.max_ns < kShortestHiccupNs;
  const auto leading = std::ranges::find_if(group.causes, [&](const SpanCause& cause) {
    return !may_be_hiccups ||
           (!is_of_machine(cause, group, profile) && cause.extra_ns * 3 >= group.extra_ns);
  });
  return leading != group.causes.end() && !(are_turns && leading->is_more_of_the_same);
}

}  // namespace

std::string name_cause(const Profile& profile, const SpanCause& cause, size_t width) {
  const auto name_of = [&](FunctionId function) {
    const std::string_view name = public_name(profile.name_of(function));
    return name.size() <= width ? std::string(name) : brief_name(name, width);
  };
  if (cause.kind == SpanCause::Kind::kCpu) {
    if (!cause.function) return "code without a stack";
    // The first say what was asked for, and the last what took the time.
    std::string chain = cause.context ? name_of(cause.context) + " > " : "";
    chain += name_of(cause.function);
    const size_t count = cause.callees.size();
    for (size_t i = 0; i < count; ++i) {
      if (i < 2 || i + 1 == count) chain += " > " + name_of(cause.callees[i]);
      if (i == 2 && count > 3) chain += " > ...";
    }
    return chain;
  }
  if (cause.kind == SpanCause::Kind::kUnsampled) {
    if (!profile.coverage.switches) return "not sampled: waiting, or in the kernel";
    return profile.has_only_user_time() ? "ran in the kernel, or between samples"
                                        : "ran between samples";
  }
  if (cause.wait == WaitKind::kCpu) return "no CPU";
  std::string name =
      fmt::format("{} wait", cause.wait == WaitKind::kIdle || cause.wait == WaitKind::kOther
                                 ? "a"
                                 : wait_kind_key(cause.wait));
  if (cause.wait == WaitKind::kSleep) name = "sleep";
  if (cause.function) name += " in " + name_of(cause.function);
  if (cause.context) name += ", under " + name_of(cause.context);
  if (!cause.target.empty()) name += ", on " + shorten_target(cause.target, width);
  return name;
}

void add_slowest_text(const Profile& profile, const Slowest& slowest, size_t most_rows,
                      TextPage& page) {
  constexpr size_t kMostExplainedGroups = 3;
  if (slowest.groups.empty()) {
    page.line();
    return page.line(
        "No spans: none that matches is in a marker file, and no thread keeps coming back to a "
        "wait for work.");
  }
  add_spread_table(profile, slowest, most_rows, page);
  add_span_table(profile, slowest, most_rows, page);
  for (const Slowest::Group& group : first_rows(slowest.groups, kMostExplainedGroups)) {
    if (group.causes.empty() || group.extra_ns * 20 < slowest.groups[0].extra_ns) break;
    page.heading("WHAT THE SLOW ONES DID THAT USUAL ONES DID NOT");
    page.line_about(
        subject_of_group(profile, slowest, group),
        fmt::format("  {}: {} of {} or more, where the median is {}",
                    name_of_group(profile, slowest, group, page.width() / 4),
                    format_counted(group.slow_count, span_noun(slowest)),
                    format_duration(group.slow_from_ns), format_duration(group.spread.p50_ns)));
    add_cause_rows(profile, slowest, group, most_rows, page);
  }
  if (slowest.groups[0].slow_count == 0) {
    page.line();
    page.line(fmt::format("No {} stands out from the others.", span_noun(slowest)));
  }
  if (slowest.are_turns) add_turn_caveats(profile, slowest, page);
}

bool add_outliers(const Profile& profile, TextPage& page) {
  constexpr size_t kMostCauses = 2;
  const Slowest slowest = find_slowest(profile, {.wants_only_outliers = true});
  const Slowest::Group* heaviest = nullptr;
  int64_t most_weight = 0;
  for (const Slowest::Group& group : slowest.groups) {
    if (!is_worth_telling(group, slowest.are_turns, profile)) continue;
    const int64_t weight = weight_of(group, profile);
    if (heaviest && weight <= most_weight) continue;
    heaviest = &group;
    most_weight = weight;
  }
  if (!heaviest) return false;
  const Slowest::Group& group = *heaviest;
  page.heading(slowest.are_turns ? "SLOW TURNS" : "SLOW SPANS");
  const std::string longest = format_duration(group.spread.max_ns);
  page.line_about(
      subject_of_group(profile, slowest, group),
      fmt::format("  {}: {} of {} took {}, and the median {}",
                  name_of_group(profile, slowest, group, page.width() / 4),
                  format_count(group.slow_count), format_count(group.spread.count),
                  group.slow_count == 1
                      ? longest
                      : fmt::format("{} to {}", format_duration(group.slow_from_ns), longest),
                  format_duration(group.spread.p50_ns)));
  add_cause_rows(profile, slowest, group, kMostCauses, page);
  return true;
}

}  // namespace sonde
