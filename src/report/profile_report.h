#pragma once

#include <optional>
#include <vector>

#include "analysis/annotation.h"
#include "analysis/call_tree.h"
#include "base/writer.h"
#include "report/heap_report.h"
#include "report/process_report.h"
#include "report/slowest_report.h"
#include "report/target_report.h"
#include "report/text_page.h"

namespace sonde {

// What `sonde report` has worked out, for either of its forms.
struct Report {
  const Profile& profile;
  Selection selection;
  std::vector<FunctionTotal> functions;
  // These are there only if asked for.
  std::optional<CallTree> tree;
  std::optional<CallTree> callers;
  std::vector<Annotation> annotations;
  bool lists_threads = false;
  std::optional<ProcessReport> processes;
  std::optional<HeapReport> heap;
  std::optional<Slowest> slowest;
  std::optional<std::vector<TargetTotal>> targets;
  bool lists_sites = false;  // in place of functions

  size_t most_rows = SIZE_MAX;
  double least_percent = 0;  // for the branches of trees
  Filter filter;             // that gave the selection
  std::string callers_of;    // as the user named it

  // Callers are measured against their function, which may be a small part of the whole.
  bool is_worth_showing(const CallTree& whole, const CallTree::Node& node) const {
    return static_cast<double>(node.total.weight) * 100 >=
           least_percent * static_cast<double>(whole[kRootCall].total.weight);
  }
};

void add_report_text(const Report& report, TextPage& page);
void write_report_json(const Report& report, Writer& out);

}  // namespace sonde
