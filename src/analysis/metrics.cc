#include "analysis/metrics.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace sonde {
namespace {

using Group = Metric::Group;

constexpr std::array kMetrics = std::to_array<Metric>({
    {"cpu", Unit::kNanoseconds, "cpu"},
    {"wait", Unit::kNanoseconds, "wait"},
    {"wall", Unit::kNanoseconds, "wall"},
    {kElapsedMetric, Unit::kNanoseconds, ""},
    {"faults", Unit::kCount, "faults"},
    {"samples", Unit::kCount, "samples"},
    {"counts", Unit::kCount, "counts"},
    {"time", Unit::kNanoseconds, "time"},
    {"rss", Unit::kBytes, "rss"},
    {kPeakRssMetric, Unit::kBytes, ""},
    {"mapped", Unit::kBytes, "mapped"},
    {"bytes totalbytes tb", Unit::kBytes, "bytes", Group::kDefault},
    {"blocks totalblocks tbk", Unit::kCount, "blocks", Group::kDefault},
    {"totalunits tun", Unit::kCount, "bytes", Group::kNone, nullptr, {}, true},
    {"totalevents tev", Unit::kCount, "blocks", Group::kNone, nullptr, {}, true},
    {"peak attgmaxbytes gb", Unit::kBytes, "peak", Group::kDefault},
    {"attgmaxblocks gbk", Unit::kCount, "peak", Group::kDefault,
     [](const HeapSite& sum) { return sum.at_peak.blocks; }, HeapPart::kPeakBlocks},
    {"leaked attendbytes eb", Unit::kBytes, "leaked", Group::kDefault},
    {"attendblocks ebk", Unit::kCount, "leaked", Group::kDefault,
     [](const HeapSite& sum) { return sum.at_exit.blocks; }, HeapPart::kExitBlocks},
    {"reads readsbytes rb", Unit::kBytes, "reads", Group::kDefault},
    {"writes writesbytes wb", Unit::kBytes, "writes", Group::kDefault},
    {"totallifetimes tl", Unit::kNanoseconds, "peak", Group::kAll,
     [](const HeapSite& sum) { return sum.lifetimes; }, HeapPart::kLifetimes},
    {"maximumbytes mb", Unit::kBytes, "peak", Group::kAll,
     [](const HeapSite& sum) { return sum.at_own_peak.bytes; }, HeapPart::kOwnPeaks},
    {"maximumblocks mbk", Unit::kCount, "peak", Group::kAll,
     [](const HeapSite& sum) { return sum.at_own_peak.blocks; }, HeapPart::kOwnPeaks},
});

}  // namespace

std::vector<std::string> metrics_named(std::string_view name) {
  if (name.starts_with("event:")) return {std::string(name)};
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  std::vector<std::string> found;
  for (const Metric& metric : kMetrics) {
    bool matches = (lower == "@all" && metric.group != Group::kNone) ||
                   (lower == "@default" && metric.group == Group::kDefault);
    for (std::string_view rest = metric.names; !rest.empty();) matches |= take_word(rest) == lower;
    if (matches) found.emplace_back(metric.name());
  }
  return found;
}

std::vector<std::string> all_metric_names() {
  std::vector<std::string> names{"@all", "@default"};
  for (const Metric& metric : kMetrics) {
    for (std::string_view rest = metric.names; !rest.empty();) names.emplace_back(take_word(rest));
  }
  return names;
}

Metric find_metric(std::string_view name) {
  const auto found = std::ranges::find(kMetrics, name, &Metric::name);
  return found == kMetrics.end() ? Metric{name, Unit::kCount, name} : *found;
}

}  // namespace sonde
