#pragma once

#include "analysis/heap_sites.h"
#include "analysis/rows.h"
#include "base/json_writer.h"
#include "report/text_page.h"

namespace sonde {

// What `sonde report` has worked out about a heap, for either of its forms.
struct HeapReport {
  HeapTotals totals;
  const Ranking* ranking = nullptr;
  std::vector<RankedSite> sites;
  size_t most_sites = SIZE_MAX;
  size_t most_frames = SIZE_MAX;

  std::span<const RankedSite> shown_sites() const { return first_rows(sites, most_sites); }
  // The sum of the figure over all stacks.
  int64_t whole() const {
    if (ranking->needs == Ranking::Needs::kChanges) {
      int64_t sum = 0;
      for (const RankedSite& site : sites) sum = saturating_sum(sum, site.figure);
      return sum;
    }
    return amount_of(ranking->is_of_mappings() ? totals.mappings : totals.heap, ranking->figure)
        .weight;
  }
};

void add_heap_sites(const Profile& profile, const HeapReport& report, TextPage& page);
// Each writes the fields of an object.
void write_heap_json(const Profile& profile, const HeapReport& report, JsonWriter& json);
void write_site_figures(const Profile& profile, const RankedSite& site, const HeapReport& report,
                        JsonWriter& json);

// The summary's heap part.
void add_heap_summary(const Profile& profile, TextPage& page);

}  // namespace sonde
