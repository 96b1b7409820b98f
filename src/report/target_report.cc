#include "report/target_report.h"

#include <fmt/format.h>

#include "analysis/function_names.h"
#include "analysis/rows.h"
#include "analysis/wait_kinds.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/json_fields.h"
#include "report/units.h"

namespace sonde {

std::string shorten_target(std::string_view name, size_t width) {
  if (name.size() <= width || !name.starts_with('/')) return cut_to_fit(name, width);
  const size_t slash = name.find('/', name.size() - width + 3);
  return slash == std::string_view::npos ? cut_to_fit(base_name(name), width)
                                         : fmt::format("...{}", name.substr(slash));
}

void add_targets(const Profile& profile, const std::vector<TargetTotal>& totals, size_t most_rows,
                 TextPage& page) {
  int64_t all_ns = 0;
  for (const TargetTotal& total : totals) all_ns += total.total_ns;
  const std::span shown = first_rows(totals, most_rows);
  const auto add_rows = [&](size_t width, TextRows& rows) {
    for (const TargetTotal& total : shown) {
      std::string name = total.name.empty() ? "(none)" : shorten_target(total.name, width / 2);
      if (total.process && profile.processes.size() > 1) {
        name += fmt::format(" (pid {})", profile.processes[total.process].pid);
      }
      rows.push_back(
          {format_percent(total.total_ns, all_ns, 1), format_duration(total.total_ns),
           format_count(total.count), format_duration(total.longest_ns),
           std::string(wait_kind_key(total.kind)), name,
           total.function ? brief_name(profile.name_of(total.function), width / 4) : ""});
    }
  };
  page.heading("WAITS BY TARGET");
  page.fitted_table({key_figures("total"),
                     figures(),
                     figures("count"),
                     figures("longest"),
                     {"kind"},
                     {"target"},
                     details("mostly in")},
                    add_rows);
  page.rows_left_out(totals.size() - shown.size());
  if (std::ranges::all_of(profile.threads, [](const Thread& one) { return one.targets.empty(); })) {
    page.line(
        "No wait has a target. One on several descriptors, as in epoll, has none; nor has an "
        "imported profile, or one with --no-args.");
  }
}

void write_targets_json(const Profile& profile, std::span<const TargetTotal> totals,
                        JsonWriter& json) {
  json.key("targets").objects(totals, [&](const TargetTotal& total) {
    json.field("name", unless_empty(total.name));
    json.field("kind", wait_kind_key(total.kind));
    json.field("pid",
               total.process ? std::optional(profile.processes[total.process].pid) : std::nullopt);
    json.field("function",
               total.function ? unless_empty(profile.name_of(total.function)) : std::nullopt);
    json.field("total", total.total_ns / kNsPerUs);
    json.field("total_samples", total.count);
    json.field("longest_ns", total.longest_ns);
  });
}

}  // namespace sonde
