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
  // What the figure of a site is a part of.
  int64_t whole() const {
    return amount_of(ranking->is_of_mappings() ? totals.mappings : totals.heap, ranking->figure)
        .weight;
  }
};

void add_heap_sites(const Profile& profile, const HeapReport& report, TextPage& page);
// Each writes the fields of an object.
void write_heap_json(const Profile& profile, const HeapReport& report, JsonWriter& json);
void write_ranked_site(const Profile& profile, const RankedSite& site, const HeapReport& report,
                       JsonWriter& json);

// The middle of the summary.
void add_heap_summary(const Profile& profile, TextPage& page);

}  // namespace sonde
