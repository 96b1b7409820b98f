#include "report/origin_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/json_fields.h"
#include "report/units.h"

namespace sonde {
namespace {

Table<OriginId, Amount> total_by_origin(const Profile& profile, const Selection& selection) {
  Table<OriginId, Amount> totals(profile.origins.size());
  for (const Selection::ThreadPart& part : selection.threads) {
    const OriginId origin = profile.processes[profile.threads[part.thread].process].origin;
    if (origin) totals[origin] += part.total;
  }
  return totals;
}

}  // namespace

void add_origins(const Profile& profile, const Selection& selection, size_t most_rows,
                 TextPage& page) {
  const Table<OriginId, Amount> totals = total_by_origin(profile, selection);
  std::vector<OriginId> order;
  for (const OriginId id : totals.ids()) {
    if (totals[id].weight != 0 || !selection.is_filtered) order.push_back(id);
  }
  if (order.empty()) return;
  std::ranges::stable_sort(order, std::greater(), [&](OriginId id) { return totals[id].weight; });
  most_rows = std::max<size_t>(most_rows, 2);  // one for each end
  TextRows rows;
  for (size_t rank = 0; rank < order.size(); ++rank) {
    if (rank + 1 == most_rows && order.size() - 1 > most_rows) {
      rows.push_back({"", "", fmt::format("({} more)", order.size() - most_rows)});
      rank = order.size() - 1;
    }
    const Origin& origin = profile.origins[order[rank]];
    const int64_t weight = totals[order[rank]].weight;
    const int64_t duration_ns = origin.span_ns.end - origin.span_ns.begin;
    rows.push_back({format_percent(weight, selection.total.weight),
                    format_weight(selection.weight, weight), origin.file, origin.host,
                    duration_ns == 0 ? "" : format_duration(duration_ns) + " wall"});
    rows.back().subjects[2] = {.origin = order[rank]};
  }
  page.heading("ORIGINS");
  page.table({key_figures(), figures(), {}, details(), faint_figures()}, rows);
}

void write_origins_json(const Profile& profile, const Selection& selection, JsonWriter& json) {
  const Table<OriginId, Amount> totals = total_by_origin(profile, selection);
  json.key("origins").objects(profile.origins.ids(), [&](OriginId id) {
    const Origin& origin = profile.origins[id];
    json.field("file", origin.file);
    json.field("name", origin.name);
    json.field("host", unless_empty(origin.host));
    json.field("start_unix_ms", only_if(origin.start_unix_ms != 0, origin.start_unix_ms));
    json.field("start_ns", origin.span_ns.begin);
    json.field("duration_ns", origin.span_ns.end - origin.span_ns.begin);
    json.key("total").literal(in_output_unit(selection.weight, totals[id].weight));
    json.field("total_samples", only_if(selection.weight.has_counts, totals[id].samples));
  });
}

}  // namespace sonde
