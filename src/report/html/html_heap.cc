#include "report/html/html_heap.h"

#include <map>

#include "report/heap_report.h"
#include "report/heap_wording.h"
#include "report/units.h"

namespace sonde {
namespace {

// Those of blocks of one size are added up. The sizes with most bytes come first.
void write_histograms(std::span<const HeapSite* const> stacks, JsonWriter& json) {
  constexpr size_t kMostSizes = 4;
  std::map<size_t, std::pair<Accesses, int64_t>> sums_and_counts;
  std::map<size_t, int64_t> bytes_by_size;
  int64_t kept_count = 0;
  for (const HeapSite* stack : stacks) {
    const size_t size = stack->accesses ? stack->accesses->histogram.size() : 0;
    if (size == 0) continue;
    ++kept_count;
    auto& [sum, count] = sums_and_counts[size];
    count++ == 0 ? sum = *stack->accesses : sum += *stack->accesses;
    bytes_by_size[size] = saturating_sum(bytes_by_size[size], stack->total.bytes);
  }
  const auto sizes = largest_first(bytes_by_size);
  json.key("histograms").objects(first_rows(sizes, kMostSizes), [&](const auto& entry) {
    const auto& [sum, count] = sums_and_counts[entry.first];
    json.field("stacks", count);
    json.key("counts").values(sum.histogram, std::identity());
  });
  json.field("stacks_with_histograms", kept_count);
}

std::string name_with_place(const Profile& profile, const RankedSite& site) {
  constexpr size_t kNameWidth = 50;
  const std::string place = locate_site(profile, site.place);
  return name_site(profile, site.place, kNameWidth) + (place.empty() ? "" : " at " + place);
}

void write_page_ranking(const Profile& profile, std::span<const HeapSite> ranked_stacks,
                        const HeapReport& heap, PageNumbers& numbers, JsonWriter& json) {
  constexpr size_t kNameWidth = 80;
  const Ranking& ranking = *heap.ranking;
  const std::vector<Weight> weights = available_weights(profile);
  const auto weight = std::ranges::find(weights, ranking.figure, &Weight::figure);
  json.field("name", ranking.name);
  json.field("title", title_of(profile, ranking));
  json.field("weight", weight == weights.end() ? "" : weight->name);
  json.field("whole", heap.whole());
  json.field("site_count", heap.sites.size());
  json.key("sites").objects(heap.shown_sites(), [&](const RankedSite& site) {
    std::vector<const HeapSite*> stacks;
    for (const size_t at : site.stack_positions) stacks.push_back(&ranked_stacks[at]);
    json.field("label", name_site(profile, site.place, kNameWidth));
    json.field("place", locate_site(profile, site.place));
    json.field("figure", site.figure);
    json.field("call", numbers.number_of(site.sum.stack));
    json.field("stack_set", numbers.number_of_set(stacks, name_with_place(profile, site)));
    json.field("function", numbers.number_of(site.place.main_function()));
    json.field("line", site.place.line);
    write_site_figures(profile, site, heap, json);
    write_histograms(stacks, json);
  });
}

}  // namespace

void write_html_heap(const Profile& profile, const Filter& filter, size_t most_sites,
                     PageNumbers& numbers, JsonWriter& json) {
  json.field("mode", name_of(profile.heap->mode));
  json.field("block_noun", block_noun(profile.heap->mode));
  json.field("time_unit", profile.heap->time_unit);
  json.field("end_title", profile.heap->ends_before_exit() ? "Still live" : "At exit");
  const HeapTotals totals = total_heap(profile, filter);
  json.field("process_count", totals.process_count);
  json.field("growth_start_ns", totals.time_ns.begin);
  json.field("growth_end_ns", totals.time_ns.end);
  const std::vector<HeapSite> blocks = sites_by_stack(profile, filter);
  const std::vector<HeapSite> mappings = sites_by_stack(profile, filter, true);
  json.key("rankings").objects(available_rankings(profile), [&](const Ranking* ranking) {
    const std::vector<HeapSite>& stacks = ranking->is_of_mappings() ? mappings : blocks;
    const HeapReport heap{
        totals, ranking,
        rank_sites(profile, stacks, *ranking, SiteGrouping::kByLine, totals.time_ns), most_sites};
    write_page_ranking(profile, stacks, heap, numbers, json);
  });
}

}  // namespace sonde
