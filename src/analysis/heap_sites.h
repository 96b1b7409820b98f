#pragma once

#include <span>

#include "analysis/call_sites.h"
#include "analysis/heap_growth.h"
#include "analysis/selection.h"

namespace sonde {

// DHAT's ways to find what is worth changing. Each picks some stacks, and orders them by a figure.
struct Ranking {
  enum class Needs : uint8_t { kNothing, kLiveBytes, kLifetimes, kAccesses, kMappings, kChanges };

  std::string_view name;
  std::string_view title;
  HeapFigure figure;
  Needs needs = Needs::kNothing;
  bool (*picks)(const HeapSite& site, const HeapRecording& recording) = nullptr;  // null for all
  // Picks the stacks that have it, and orders them by the bytes that they kept.
  Growth::Trend trend = Growth::Trend::kNone;

  bool is_of_mappings() const { return needs == Needs::kMappings; }
};

std::vector<std::string> ranking_names();
// Throws if the profile cannot be ranked so.
const Ranking& find_ranking(const Profile& profile, std::string_view name);
// Of a heap profile.
std::vector<const Ranking*> available_rankings(const Profile& profile);
const Ranking& ranking_by(HeapFigure figure);

// The stacks that lead to one line of the program's own code, or a single stack.
struct RankedSite {
  CallSite place;
  HeapSite sum;                         // its stack is the heaviest of them
  std::vector<size_t> stack_positions;  // in what was ranked
  int64_t figure = 0;
  bool shares_line = false;  // with other sites, which have other callers
};

// By caller, a line is split among the callers that each have a good part of the whole, as those of
// a wrapper around malloc do. Its other callers stay together.
enum class SiteGrouping : uint8_t { kByLine, kByCaller, kByStack };

// What passes the filter, with the threads added up, in no order.
std::vector<HeapSite> sites_by_stack(const Profile& profile, const Filter& filter,
                                     bool wants_mappings = false);

// Heaviest first. Trends are judged over `time_ns`.
std::vector<RankedSite> rank_sites(const Profile& profile, std::span<const HeapSite> sites,
                                   const Ranking& ranking, SiteGrouping grouping,
                                   Range<int64_t> time_ns);

struct HeapTotals {
  HeapSite heap;
  HeapSite mappings;
  int64_t process_count = 0;  // of those that allocated
  ProcessId largest;          // at its peak; none without allocations
  Range<int64_t> time_ns;
};

// A stack must also pass `only`, if given.
HeapTotals total_heap(const Profile& profile, const Filter& filter,
                      const StackFilter* only = nullptr);

}  // namespace sonde
