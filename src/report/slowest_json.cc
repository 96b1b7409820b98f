#include "analysis/rows.h"
#include "analysis/wait_kinds.h"
#include "report/json_fields.h"
#include "report/slowest_report.h"

namespace sonde {
namespace {

std::optional<std::string_view> name_if_any(const Profile& profile, FunctionId function) {
  return function ? std::optional(profile.name_of(function)) : std::nullopt;
}

void write_spread(const LengthSpread& spread, JsonWriter& json) {
  const bool has_any = spread.count != 0;
  json.field("count", spread.count);
  json.field("p50_ns", only_if(has_any, spread.p50_ns));
  json.field("p90_ns", only_if(has_any, spread.p90_ns));
  json.field("p99_ns", only_if(has_any, spread.p99_ns));
  json.field("max_ns", only_if(has_any, spread.max_ns));
}

void write_span_cause(const Profile& profile, const SpanCause& cause, JsonWriter& json) {
  using enum SpanCause::Kind;
  json.field("name", name_cause(profile, cause));
  json.field("extra_ns", cause.extra_ns);
  json.field("state", cause.kind == kCpu    ? "running"
                      : cause.kind == kWait ? "waiting"
                                            : "unsampled");
  json.field("waiting_for", only_if(cause.kind == kWait, wait_kind_key(cause.wait)));
  json.field("function", name_if_any(profile, cause.function));
  json.field("under", name_if_any(profile, cause.context));
  json.field("target", unless_empty(cause.target));
  json.field("span_count", cause.span_count);
  json.field("more_of_the_same", cause.is_more_of_the_same);
  const LockBlame blame = cause.holders.value_or(LockBlame());
  json.key("holders").objects(blame.causes, [&](const LockBlame::Cause& holder) {
    json.field("thread", holder.thread_name);
    json.field("function", name_if_any(profile, holder.function));
    json.field("waiting_for",
               holder.wait ? std::optional(wait_kind_key(*holder.wait)) : std::nullopt);
    json.field("total_ns", holder.total_ns);
    json.field("inferred", holder.inferred_ns * 2 > holder.total_ns);
  });
}

}  // namespace

void write_slowest_json(const Profile& profile, const Slowest& slowest, size_t most_rows,
                        JsonWriter& json) {
  std::vector<std::pair<const SpanCause*, size_t>> causes;
  for (size_t i = 0; i < slowest.groups.size(); ++i) {
    for (const SpanCause& cause : slowest.groups[i].causes) causes.emplace_back(&cause, i);
  }
  std::ranges::stable_sort(causes, std::greater(),
                           [](auto entry) { return entry.first->extra_ns; });
  json.key("slowest").object([&] {
    json.field("source", slowest.are_turns ? "turns" : "markers");
    write_spread(slowest.spread, json);
    json.key("groups").objects(slowest.groups, [&](const Slowest::Group& group) {
      json.field("name", group.group.name);
      json.field("waits_in", name_if_any(profile, group.group.waits_in));
      write_spread(group.spread, json);
      json.field("slow_count", group.slow_count);
      json.field("saturated_ns", group.group.saturated_ns);
    });
    json.key("spans").objects(
        first_rows(slowest.spans, most_rows), [&](const Slowest::Span& entry) {
          const Slowest::Group& group = slowest.groups[entry.group_index];
          const Thread& thread = profile.threads[entry.span.thread];
          json.field("name", group.group.name);
          json.field("thread", thread.name);
          json.field("tid", thread.tid);
          json.field("start_ns", entry.span.time_ns.begin);
          json.field("duration_ns", entry.span.length_ns());
          json.field("group", entry.group_index);
          json.field("cause",
                     entry.cause_index < group.causes.size()
                         ? std::optional(name_cause(profile, group.causes[entry.cause_index]))
                         : std::nullopt);
        });
    json.key("causes").objects(first_rows(causes, most_rows), [&](const auto& entry) {
      write_span_cause(profile, *entry.first, json);
      json.field("group", entry.second);
    });
  });
}

}  // namespace sonde
