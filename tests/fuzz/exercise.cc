#include "exercise.h"

#include "analysis/profile_merger.h"
#include "base/error.h"
#include "export/dhat_writer.h"
#include "export/folded_writer.h"
#include "export/pprof_writer.h"
#include "passes/profile_repair.h"
#include "report/diff_report.h"
#include "report/flame/flame_graphs.h"
#include "report/html/html_diff.h"
#include "report/html/html_report.h"
#include "report/markdown.h"
#include "report/profile_report.h"
#include "report/schedule_report.h"
#include "report/summary.h"
#include "store/firefox_reader.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

// One command's refusal must not keep the input from the others.
template <class Command>
void allowing_refusal(Command command) {
  try {
    command();
  } catch (const Error&) {
    return;
  }
}

Profile save_and_read_back(const Profile& profile) {
  StringWriter json;
  write_firefox_profile(profile, json);
  try {
    return read_firefox_profile(JsonDocument(std::move(json.text)).root());
  } catch (const Error& error) {
    assertion_failed(error.what(), __FILE__, __LINE__);
  }
}

void add_heap(Report& report, uint64_t choices) {
  const Profile& profile = report.profile;
  const std::vector<std::string> names = ranking_names();
  const Ranking* ranking = &ranking_by(report.selection.weight.figure);
  allowing_refusal([&] { ranking = &find_ranking(profile, names[choices % names.size()]); });
  const std::vector<HeapSite> sites = sites_by_stack(profile, {}, ranking->is_of_mappings());
  report.heap = {total_heap(profile, {}), ranking,
                 rank_sites(profile, sites, *ranking, SiteGrouping((choices & 16) != 0),
                            time_of_heap(profile, {}))};
  report.lists_sites = (choices & 32) != 0;
}

void report_and_export(const Profile& profile, const Weight& weight, uint64_t choices) {
  const Inlined inlined = choices & 64 ? Inlined::kInTheirCallers : Inlined::kAsFrames;
  Report report{profile, select_samples(profile, weight)};
  report.lists_threads = true;
  report.processes.emplace(profile, report.selection);
  if (profile.heap) add_heap(report, choices);
  report.tree = CallTree::top_down(profile, report.selection, inlined);
  report.functions = total_by_function(profile, *report.tree);
  if (!profile.functions.empty()) {
    const FunctionId function(choices % profile.functions.size());
    report.callers = CallTree::callers_of(*report.tree, {&function, 1});
    report.annotations.push_back(annotate(profile, report.selection, function, inlined));
    for (auto& [file, lines] : report.annotations[0].files) add_source_text(lines, "a\nb\nc\n");
  }
  TextPage page({});
  add_report_text(report, page);
  StringWriter out;
  write_report_json(report, out);
  write_folded(profile, report.selection, inlined, out);
  write_flame_svg(make_flame_graph(profile, report.selection, inlined), out);
  write_pprof(profile, weight, {}, inlined, out);
  const auto read_source = [](const Module&, const std::string&) { return SourceFile{"a\nb\n"}; };
  write_html_data({profile, weight.name, {}, inlined, read_source}, out);
  if (profile.heap) write_dhat(profile, {}, inlined, out);
}

void analyze(const Profile& profile) {
  const ScheduleReport report{profile, analyze_schedule(profile)};
  TextPage page({});
  add_schedule_text(report, page);
  StringWriter out;
  write_schedule_json(report, out);
}

void merge_with_itself(const Profile& profile) {
  ProfileMerger merger;
  for (const char* file : {"a", "b"}) merger.add(save_and_read_back(profile), file);
  Profile merged = std::move(merger).finish();
  bound_figures(merged);
  TextPage page({});
  add_summary(merged, page);
  save_and_read_back(merged);
}

void compare_with_itself(const Profile& profile, const Weight& weight) {
  const Sides sides = pair_up(profile, "a", profile, "b", {});
  DiffReport report{sides, diff_profiles(sides, weight.name, Inlined::kAsFrames, {})};
  SONDE_ASSERT(report.diff->total.difference() == 0);
  report.verdicts = check_limits(sides, {{.metric = weight.name, .kind = Limit::Kind::kSoft}});
  TextPage page({});
  add_diff_text(report, page);
  diff_as_markdown(report);
  StringWriter out;
  write_diff_json(report, out);
  write_diff_html_data(report, out);
  write_flame_svg(make_diff_flame_graph(report), out);
}

}  // namespace

void exercise(const Profile& profile, uint64_t choices) {
  TextPage page({.has_color = true, .wraps = true});
  add_summary(profile, page);
  save_and_read_back(profile);
  allowing_refusal([&] { analyze(profile); });
  if ((choices >> 20 & 3) == 0) allowing_refusal([&] { merge_with_itself(profile); });
  const std::vector<Weight> weights = available_weights(profile);
  if (weights.empty()) return;
  const Weight& weight = weights[choices % weights.size()];
  allowing_refusal([&] { report_and_export(profile, weight, choices); });
  if ((choices >> 20 & 3) == 1) allowing_refusal([&] { compare_with_itself(profile, weight); });
}

}  // namespace sonde
