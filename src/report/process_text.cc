#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "analysis/rows.h"
#include "base/clock.h"
#include "report/command_text.h"
#include "report/process_report.h"
#include "report/recording_text.h"
#include "report/units.h"
#include "report/wait_summary.h"

namespace sonde {
namespace {

// Such as "cc1, as", the largest part first.
std::string name_main_programs(const std::map<std::string_view, int64_t>& parts) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const auto& part : largest_first(parts)) {
    names.emplace_back(names.size() == kMostNamed ? "..." : part.first);
    if (names.size() > kMostNamed) break;
  }
  return absl::StrJoin(names, ", ");
}

// Marks the `count` largest sizes that are at least `least`.
std::vector<bool> pick_largest(const std::vector<int64_t>& sizes, size_t count, int64_t least) {
  std::vector<size_t> order;
  for (size_t at = 0; at < sizes.size(); ++at) {
    if (sizes[at] >= least) order.push_back(at);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t at) { return sizes[at]; });
  std::vector<bool> is_picked(sizes.size());
  for (const size_t at : first_rows(order, count)) is_picked[at] = true;
  return is_picked;
}

class ProcessPrinter {
 public:
  ProcessPrinter(const ProcessReport& report, size_t most_rows, TextPage& page)
      : report_(report), jobs_(report.tree.jobs), most_rows_(most_rows), page_(page) {}

  void print() {
    print_path();
    print_parallelism();
    print_programs();
    print_tree();
  }

  void print_programs() {
    TextRows rows;
    for (const ProgramTotal& total : first_rows(report_.programs, most_rows_)) {
      rows.push_back({weight_if_shown(total.weight), duration_if(total.cpu_ns),
                      wall_time(total.wall_ns), format_count(total.count),
                      total.peak_resident_bytes ? format_bytes(*total.peak_resident_bytes) : "",
                      std::string(total.program)});
      if (page_.keeps_blocks()) rows.back().subjects[5] = {.threads = threads_of(total.program)};
    }
    if (rows.size() < report_.programs.size()) {
      rows.push_back({fmt::format("and {} more", report_.programs.size() - rows.size())});
    }
    page_.heading("EXECUTABLES");
    page_.table({key_figures(weight_column_title()),
                 {"CPU", true, report_.shows_weight ? Tone::kPlain : Tone::kStrong},
                 figures("wall"),
                 figures("runs"),
                 figures("peak RSS"),
                 {}},
                rows);
  }

 private:
  std::vector<ThreadId> threads_of(std::string_view program) const {
    std::vector<ThreadId> threads;
    for (const Job& job : jobs_) {
      if (job.program != program) continue;
      threads.insert(threads.end(), job.threads.begin(), job.threads.end());
    }
    return threads;
  }
  static std::string duration_if(const std::optional<int64_t>& duration_ns) {
    return duration_ns ? format_duration(*duration_ns) : "";
  }
  std::string weight_if_shown(int64_t weight) const {
    return report_.shows_weight ? format_weight(report_.weight, weight) : "";
  }
  std::string weight_column_title() const {
    return report_.weight.kind == Weight::Kind::kCpu
               ? "selected"
               : weight_title(report_.profile, report_.weight);
  }
  static std::string moment(int64_t time_ns) {
    return fmt::format("{:.2f} s", static_cast<double>(time_ns) / kNsPerSecond);
  }
  // Shorter steps are hidden, unless all rows are shown.
  int64_t least_ns(int64_t whole_ns) const { return most_rows_ == SIZE_MAX ? 0 : whole_ns / 50; }

  static std::string describe_step(const PathStep& step) {
    if (!step.cpu_ns) return "";
    const char* turn = step.started_last ? "started last, " : "";
    const char* company = step.is_alone() ? " alone" : "";
    if (step.wait == WaitKind::kCpu) {
      return fmt::format("{}ran {}{}, waited {} for a CPU", turn, format_duration(*step.cpu_ns),
                         company, format_duration(step.queued_ns));
    }
    if (step.wait) return std::string(describe_activity(step.wait));
    if (*step.cpu_ns * 4 < step.wall_ns()) return "mostly off the CPU";
    const double cpus = static_cast<double>(*step.cpu_ns) / static_cast<double>(step.wall_ns());
    return fmt::format("{}computed{}{}", turn, company,
                       cpus > 1.3 ? fmt::format(" on {:.1f} CPUs", cpus) : "");
  }

  // A job that ended before its arguments were read also gets its parent's command.
  std::string name_step(const PathStep& step) const {
    const Job& job = jobs_[step.job];
    const size_t width = page_.width() * 2 / 5;
    std::string name = describe_command(job, width);
    if (!job.arguments.empty() || !job.parent || jobs_[job.parent].arguments.empty()) return name;
    return fmt::format(
        "{} from {}", name,
        describe_command(jobs_[job.parent], width - std::min(width / 2, name.size() + 6)));
  }

  void print_path() {
    const std::vector<PathStep>& path = report_.path;
    if (path.empty()) return;
    const int64_t whole_ns = path.back().span_ns.end - path.front().span_ns.begin;
    std::vector<int64_t> sizes;
    for (const PathStep& step : path) sizes.push_back(step.wall_ns());
    const std::vector<bool> is_shown = pick_largest(sizes, most_rows_, least_ns(whole_ns));
    TextRows rows;
    const auto add_row = [&](Range<int64_t> span_ns, std::string what, std::string how) {
      const int64_t wall_ns = span_ns.end - span_ns.begin;
      rows.push_back({format_percent(wall_ns, whole_ns), format_duration(wall_ns),
                      "at " + moment(span_ns.begin), std::move(what), std::move(how)});
      rows.back().subjects[2] = {.time_ns = span_ns};
    };
    for (size_t at = 0; at < path.size();) {
      const size_t first = at;
      std::map<std::string_view, int64_t> parts;
      for (; at < path.size() && !is_shown[at]; ++at) {
        parts[jobs_[path[at].job].program] += sizes[at];
      }
      if (at - first <= 1) {
        at = first + 1;
        if (!is_shown[first] && sizes[first] < least_ns(whole_ns)) continue;
        add_row(path[first].span_ns, name_step(path[first]), describe_step(path[first]));
        rows.back().subjects[3] = {jobs_[path[first].job].threads, path[first].span_ns};
      } else if (const Range<int64_t> span_ns{path[first].span_ns.begin, path[at - 1].span_ns.end};
                 span_ns.end - span_ns.begin >= least_ns(whole_ns)) {
        add_row(span_ns, format_counted(static_cast<int64_t>(at - first), "shorter step"),
                name_main_programs(parts));
      }
    }
    const size_t root_count = report_.tree.roots.size();
    page_.heading(root_count == 1 ? "CRITICAL PATH"
                                  : fmt::format("CRITICAL PATH, of one of {} roots", root_count));
    page_.table({key_figures(), figures(), details(), {}, {}}, rows);
  }

  void print_parallelism() {
    constexpr size_t kMostSlices = 60;
    const auto whole_ns = static_cast<int64_t>(report_.span_ns.size());
    if (!report_.parallelism || whole_ns < kNsPerMs) return;
    const std::vector<double> slices =
        report_.parallelism->by_slice(report_.span_ns, std::min(kMostSlices, page_.width() - 30));
    const double top = std::max(std::ceil(std::ranges::max(slices) - 0.1), 1.0);
    std::vector<int64_t> levels_ns = report_.parallelism->ns_by_level(report_.span_ns);
    std::string split;
    if (!levels_ns.empty()) {
      levels_ns.resize(2);
      split = fmt::format(": none for {} of the time, one for {}, more for {}",
                          format_percent(levels_ns[0], whole_ns),
                          format_percent(levels_ns[1], whole_ns),
                          format_percent(whole_ns - levels_ns[0] - levels_ns[1], whole_ns));
    }
    page_.heading("PARALLELISM");
    page_.chart(slices, top, report_.span_ns,
                fmt::format("0 to {:.0f} CPU{}, over {}", top, top > 1 ? "s" : "",
                            format_duration(whole_ns)));
    page_.line(fmt::format("  {:.1f} CPUs busy on average{}",
                           static_cast<double>(report_.parallelism->cpu_ns_in(report_.span_ns)) /
                               static_cast<double>(whole_ns),
                           split));
    if (report_.queued_ns > whole_ns / 10) {
      page_.line(fmt::format("  threads that were ready to run waited {} for a CPU",
                             format_duration(report_.queued_ns)));
    }
  }

  // The longest jobs, with their ancestors.
  std::vector<bool> pick_jobs() const {
    std::vector<int64_t> sizes(jobs_.size());
    for (size_t index = jobs_.size(); index-- > 0;) {
      const Job& job = jobs_[JobId(index)];
      sizes[index] = std::max(sizes[index], job.wall_ns());
      if (job.parent) sizes[job.parent.index()] = std::max(sizes[job.parent.index()], sizes[index]);
    }
    return pick_largest(sizes, most_rows_, 0);
  }

  bool has_times() const { return report_.profile.recording.duration_ns != 0; }
  std::string wall_time(int64_t time_ns) const {
    return has_times() ? format_duration(time_ns) : "";
  }

  void print_tree() {
    constexpr size_t kDeepestIndent = 16;
    const std::vector<bool> is_shown = pick_jobs();
    TextRows rows;
    report_.tree.walk([&](JobId id, size_t depth) {
      if (!is_shown[id.index()]) return false;
      const Job& job = jobs_[id];
      const std::string margin =
          std::string(std::min(depth, kDeepestIndent) * 2, ' ') + (job.follows_exec ? "exec " : "");
      const size_t used = margin.size() + (report_.shows_weight ? 52 : 42);
      rows.push_back({has_times() ? moment(job.span_ns.begin) : "", wall_time(job.wall_ns()),
                      duration_if(job.cpu_ns), weight_if_shown(job.weight),
                      format_id(report_.profile.known_pid(job.process)),
                      margin + describe_command(job, std::max(page_.width(), used + 30) - used)});
      rows.back().subjects[5] = {job.threads, job.span_ns};
      return true;
    });
    if (rows.size() < jobs_.size()) {
      rows.push_back({fmt::format("and {} shorter; `sonde report --processes --top 0` shows all",
                                  format_count(static_cast<int64_t>(jobs_.size() - rows.size())))});
    }
    page_.heading("PROCESSES");
    page_.table({faint_figures("start"),
                 key_figures("wall"),
                 figures("CPU"),
                 figures(weight_column_title()),
                 faint_figures("pid"),
                 {}},
                rows);
  }

  const ProcessReport& report_;
  const Table<JobId, Job>& jobs_;
  size_t most_rows_;
  TextPage& page_;
};

}  // namespace

void add_process_text(const ProcessReport& report, size_t most_rows, TextPage& page) {
  ProcessPrinter(report, most_rows, page).print();
}

void add_program_totals(const ProcessReport& report, size_t most_rows, TextPage& page) {
  ProcessPrinter(report, most_rows, page).print_programs();
}

}  // namespace sonde
