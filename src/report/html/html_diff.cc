#include "report/html/html_diff.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "report/diff_wording.h"
#include "report/html/html_blocks.h"
#include "report/html/html_columns.h"
#include "report/html/html_document.h"
#include "report/html/html_report.h"

namespace sonde {
namespace {

int64_t whole_figure(double value) { return std::llround(std::min(value, 9e18)); }

void write_joint_tree(const Diff& diff, JsonWriter& json) {
  using Node = JointTree::Node;
  const Table<CallId, Node>& nodes = diff.tree.nodes();
  json.key("calls").object([&] {
    write_steps(nodes, json.key("parent_steps"),
                [](const Node& node) { return node.parent ? node.parent.index() : 0; });
    json.key("functions").values(nodes, [](const Node& node) {
      return node.parent ? int64_t{node.name.index()} : -1;
    });
    write_column(nodes, json.key("inlined"), [](const Node& node) { return int{node.is_inlined}; });
  });
  json.key("functions").objects(diff.tree.names(), [&](const JointTree::Name& name) {
    write_page_function(name.text, name.module, name.file, "program", json);
  });
  json.key("before").values(diff.node_totals,
                            [](const Change& total) { return whole_figure(total.before); });
  json.key("after").values(diff.node_totals,
                           [](const Change& total) { return whole_figure(total.after); });
  write_column(diff.node_totals, json.key("within_noise"),
               [](const Change& total) { return int{total.is_within_noise()}; });
}

// Each figure is there to sort by, and also as the terminal has it.
void write_function_changes(const Diff& diff, JsonWriter& json) {
  constexpr size_t kNameWidth = 70;
  const Unit unit = diff.weight.unit();
  const auto write_figure = [&](std::string_view key, double value, const std::string& text) {
    json.key(key).array([&] {
      json.literal(fmt::format("{}", std::isfinite(value) ? value : 0));
      json.value(text);
    });
  };
  json.objects(diff.functions, [&](const FunctionChange& entry) {
    const Change& self = entry.self;
    json.field("id", entry.name);
    json.field("label", label_of_change(diff, entry, kNameWidth));
    json.field("place", place_of_change(diff, entry));
    json.field("caller", caller_of_change(diff, entry, kNameWidth / 2));
    json.field("is_within_noise", self.difference() != 0 && self.is_within_noise());
    write_figure("change", std::abs(self.difference()), format_difference(unit, self.difference()));
    write_figure("growth", self.percent().value_or(1e300), format_growth(entry));
    write_figure("before", self.before, format_figure(unit, self.before));
    write_figure("after", self.after, format_figure(unit, self.after));
    write_figure("total_change", std::abs(entry.total.difference()),
                 format_difference(unit, entry.total.difference()));
  });
}

}  // namespace

void write_diff_html_data(const DiffReport& report, Writer& out) {
  const Sides& sides = report.sides;
  JsonWriter json(out);
  json.object([&] {
    json.field("title", printable(is_alone(sides) ? sides[1].file()
                                                  : fmt::format("From {} to {}", sides[0].file(),
                                                                sides[1].file())));
    json.field("version", SONDE_VERSION);
    json.field("verdict", report.verdicts.empty() ? "" : name_of(report.result()));
    // The page has its own table of functions.
    TextPage summary(kHtmlTextStyle);
    add_diff_overview(report, summary);
    write_blocks(summary, nullptr, json.key("summary"));
    json.key("diff");
    if (!report.diff) return json.value(nullptr);
    json.object([&] {
      json.key("weight").object(
          [&] { write_page_weight(sides[1].profile(), report.diff->weight, json); });
      json.field("is_by_site", report.diff->blame == Blame::kSite);
      write_joint_tree(*report.diff, json);
      write_function_changes(*report.diff, json.key("changes"));
    });
  });
  json.finish();
}

void write_diff_html(const DiffReport& report, Writer& out) {
  write_html_document([&](Writer& data) { write_diff_html_data(report, data); }, out);
}

}  // namespace sonde
