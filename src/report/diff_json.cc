#include <fmt/format.h>

#include <cmath>

#include "analysis/rows.h"
#include "base/clock.h"
#include "report/diff_report.h"
#include "report/json_fields.h"

namespace sonde {
namespace {

class DiffJsonWriter {
 public:
  DiffJsonWriter(const DiffReport& report, Writer& out) : report_(report), json_(out) {}

  void write() {
    json_.object([&] {
      report_.diff ? write_side("before", 0) : json_.field("before", nullptr);
      write_side("after", 1);
      if (report_.diff) write_diff(*report_.diff);
      json_.key("limits").objects(report_.verdicts,
                                  [&](const Verdict& verdict) { write_verdict(verdict); });
      write_result(report_.result());
      json_.key("notes").values(report_.warnings(), std::identity());
    });
    json_.finish();
  }

 private:
  // A mean need not be whole.
  void write_number(std::string_view key, std::optional<double> number) {
    if (!number) return json_.field(key, nullptr);
    json_.key(key).literal(fmt::format("{}", std::round(*number * 1000) / 1000 + 0.0));
  }

  void write_result(Verdict::Result result) {
    json_.field("failed", result == Verdict::Result::kFailed);
    json_.field("undecided", result == Verdict::Result::kUndecided);
  }

  static double divisor_of(Unit unit) { return static_cast<double>(steps_per_output_unit(unit)); }

  void write_change(const Change& change, Unit unit) {
    const bool is_compared = report_.diff.has_value();
    const double divisor = divisor_of(unit);
    write_number("before", only_if(is_compared, change.before / divisor));
    write_number("after", change.after / divisor);
    write_number("change", only_if(is_compared, change.difference() / divisor));
    write_number("percent", is_compared ? change.percent() : std::nullopt);
    write_number("noise", only_if(is_compared, change.noise / divisor));
    json_.field("within_noise", only_if(is_compared, change.is_within_noise()));
  }

  void write_side(std::string_view key, size_t index) {
    const Repeats& side = report_.sides[index];
    json_.key(key).object([&] {
      json_.field("file", side.file());
      json_.field("name", side.profile().recording.name);
      json_.field("runs", side.run_count());
      json_.field("runs_left_out", report_.diff ? report_.diff->left_out_runs[index] : 0);
    });
  }

  void write_diff(const Diff& diff) {
    const Unit unit = diff.weight.unit();
    const auto name_of = [&](JointTree::NameId id) {
      return unless_empty(id ? std::string_view(diff.tree.names()[id].text) : "");
    };
    json_.field("weight", diff.weight.name);
    json_.field("unit", json_unit_of(report_.sides[1].profile(), diff.weight));
    json_.field("by", diff.blame == Blame::kSite ? "site" : "function");
    json_.key("total").object([&] { write_change(diff.total, unit); });
    json_.key("functions")
        .objects(first_rows(diff.functions, report_.most_rows), [&](const FunctionChange& entry) {
          const JointTree::Name& name = diff.tree.names()[entry.name];
          json_.field("name", name.text);
          json_.field("module", unless_empty(name.module));
          json_.field("file", unless_empty(name.file));
          json_.field("line", only_if(entry.line != 0, entry.line));
          json_.field("new", entry.is_new());
          json_.field("vanished", entry.has_vanished());
          json_.field("caller", name_of(entry.caller));
          json_.field("callee", name_of(entry.callee));
          json_.field("all_from_caller", entry.is_all_from_caller);
          json_.field("all_in_callee", entry.is_all_in_callee);
          write_change(entry.self, unit);
          json_.key("total").object([&] { write_change(entry.total, unit); });
        });
  }

  void write_verdict(const Verdict& verdict) {
    constexpr std::array<std::string_view, 3> kKinds = {"hard", "soft", "growth"};
    constexpr std::array<std::string_view, 4> kBases = {"mean", "usual", "median", "highest"};
    const Limit& limit = verdict.limit;
    // Events are in the CPU recording, and not in that of the heap.
    const bool is_of_other = report_.other_sides && report_.sides[1].profile().heap;
    const Repeats& after = (is_of_other ? *report_.other_sides : report_.sides)[1];
    json_.field("metric", limit.metric);
    json_.field("function", unless_empty(limit.function));
    json_.field("kind", kKinds[static_cast<size_t>(limit.kind)]);
    write_number("limit",
                 limit.bound / (limit.kind == Limit::Kind::kSoft ? 1 : divisor_of(verdict.unit)));
    json_.field("unit", limit.metric.starts_with("event:")
                            ? json_unit_of(after.profile(), find_weight(after, limit.metric))
                            : output_unit_name(verdict.unit));
    write_change(verdict.change, verdict.unit);
    json_.field("basis", kBases[static_cast<size_t>(verdict.basis)]);
    write_result(verdict.result);
    json_.field("settled", verdict.is_settled);
    json_.field("runs", verdict.run_count);
    json_.field("runs_to_decide", verdict.runs_to_decide);
  }

  const DiffReport& report_;
  JsonWriter json_;
};

}  // namespace

void write_diff_json(const DiffReport& report, Writer& out) { DiffJsonWriter(report, out).write(); }

}  // namespace sonde
