#pragma once

#include <string>
#include <vector>

#include "analysis/weight.h"

// The figures that a limit can be put on: the weights, DHAT's as gungraun names them, and two more.

namespace sonde {

// Only these two are not sums over stacks.
inline constexpr std::string_view kElapsedMetric = "elapsed";
inline constexpr std::string_view kPeakRssMetric = "peak-rss";

inline constexpr std::string_view kLifetimesMetric = "totallifetimes";

struct Metric {
  enum class Group : uint8_t { kNone, kAll, kDefault };

  std::string_view names;  // the main one is first
  Unit unit;
  std::string_view weight;  // must have been recorded; shows best why the metric changed
  Group group = Group::kNone;
  int64_t (*of_heap)(const HeapSite& sum) = nullptr;  // null to add up `weight`
  std::optional<HeapPart> heap_part;                  // that `of_heap` needs
  bool needs_ad_hoc_mode = false;

  std::string_view name() const { return names.substr(0, names.find(' ')); }
  // Whether only `sonde heap` records the metric.
  bool is_of_heap() const {
    return group != Group::kNone || needs_ad_hoc_mode || weight == "mapped";
  }
};

// The main names of what `name` stands for: one metric, several for a group, or none.
std::vector<std::string> metrics_named(std::string_view name);
std::vector<std::string> all_metric_names();
// By main name. Any other name is taken for an event, and must outlive the result.
Metric find_metric(std::string_view name);

}  // namespace sonde
