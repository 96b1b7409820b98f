#include "analysis/heap_sites.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace sonde {
namespace {

using Needs = Ranking::Needs;

double per_byte(int64_t accessed_bytes, const HeapSite& site) {
  return static_cast<double>(accessed_bytes) / static_cast<double>(site.total.bytes);
}

// The thresholds are those of DHAT's viewer.
constexpr std::array kRankings = std::to_array<Ranking>({
    {"total", "TOTAL", HeapFigure::kBytes},
    {"blocks", "MOST OFTEN", HeapFigure::kBlocks},
    {"peak", "AT THE PEAK", HeapFigure::kPeak, Needs::kLiveBytes},
    {"at-exit", "AT EXIT", HeapFigure::kLeaked, Needs::kLiveBytes},
    {"growing", "GROWING", HeapFigure::kLeaked, Needs::kChanges, nullptr, Growth::Trend::kGrowing},
    {"levelled", "LEVELLED OFF", HeapFigure::kLeaked, Needs::kChanges, nullptr,
     Growth::Trend::kLevelled},
    {"mapped", "MAPPED OUTSIDE MALLOC", HeapFigure::kMapped, Needs::kMappings},
    {"reads", "MOST READ", HeapFigure::kReads, Needs::kAccesses},
    {"writes", "MOST WRITTEN", HeapFigure::kWrites, Needs::kAccesses},
    {"short-lived", "SHORT-LIVED", HeapFigure::kBlocks, Needs::kLifetimes,
     [](const HeapSite& site, const HeapRecording& recording) {
       if (!recording.has(HeapPart::kLifetimes)) {
         return site.temporary_blocks > site.total.blocks / 2;
       }
       return site.lifetimes / site.total.blocks <= recording.short_lifetime;
     }},
    {"tiny", "TINY", HeapFigure::kBlocks, Needs::kNothing,
     [](const HeapSite& site, const HeapRecording&) {
       return (site.total.bytes - 1) / 16 < site.total.blocks;
     }},
    {"never-read", "NEVER READ", HeapFigure::kBytes, Needs::kAccesses,
     [](const HeapSite& site, const HeapRecording&) { return site.accesses->read_bytes == 0; }},
    {"never-written", "NEVER WRITTEN", HeapFigure::kBytes, Needs::kAccesses,
     [](const HeapSite& site, const HeapRecording&) { return site.accesses->written_bytes == 0; }},
    {"low-access", "LOW ACCESS", HeapFigure::kBytes, Needs::kAccesses,
     [](const HeapSite& site, const HeapRecording&) {
       const int64_t least = std::min(site.accesses->read_bytes, site.accesses->written_bytes);
       return least != 0 && per_byte(least, site) <= 0.4;
     }},
    {"high-access", "HIGH ACCESS", HeapFigure::kAccessed, Needs::kAccesses,
     [](const HeapSite& site, const HeapRecording&) {
       return per_byte(std::max(site.accesses->read_bytes, site.accesses->written_bytes), site) >=
              1000;
     }},
});

// Empty if the heap profile supports the ranking.
std::string what_ranking_lacks(const Profile& profile, const Ranking& ranking) {
  if (ranking.needs != Needs::kNothing && profile.heap->mode != HeapMode::kHeap) {
    return fmt::format("a profile in heap mode, and this one is in {} mode",
                       name_of(profile.heap->mode));
  }
  if (ranking.needs == Needs::kAccesses && !has_access_counts(profile)) {
    return "access counts; build the program with `sonde cc`, or use `sonde heap --engine "
           "valgrind`";
  }
  if (ranking.needs == Needs::kMappings && !profile.heap->has_mappings()) {
    return profile.heap->is_from_agent
               ? "a profile of every block of a launched program: --sample and --pid leave mmap out"
               : fmt::format("a profile from sonde's own agent: {} does not see mmap",
                             profile.heap->maker());
  }
  const HeapRecording& heap = *profile.heap;
  const bool lacks_lifetimes = ranking.needs == Needs::kLifetimes &&
                               !heap.has(HeapPart::kLifetimes) && !heap.has_temporaries;
  const bool lacks_sizes = ranking.name == "tiny" && !heap.has(HeapPart::kTotalBytes);
  if (lacks_lifetimes || lacks_sizes || !has_heap_figure(profile, ranking.figure)) {
    return fmt::format("a figure that this file of {} lacks; record it with `sonde heap`",
                       heap.maker());
  }
  if (ranking.needs == Needs::kChanges && !heap.has_changes) {
    return "each site's live bytes over time, which this file lacks; record it with `sonde heap`";
  }
  return "";
}

using SiteLine = std::tuple<FunctionId, StringId, uint32_t, bool>;
using SiteCaller = std::pair<FunctionId, FunctionId>;  // the caller, and its host
using SiteKey = std::pair<SiteLine, SiteCaller>;

SiteLine line_of_site(const CallSite& place) {
  return {place.main_function(), place.file, place.line, place.is_library_start_up};
}

// A host tells one lambda from another, and means nothing for a function with a name.
SiteCaller caller_of_site(const Profile& profile, const CallSite& place) {
  const bool is_lambda = place.caller && profile.name_of(place.caller).starts_with("operator()");
  return {place.caller, is_lambda ? place.caller_host : FunctionId()};
}

struct PickedStack {
  const HeapSite* site;
  CallSite place;
  int64_t weight;
};

std::vector<PickedStack> pick_stacks(const Profile& profile, std::span<const HeapSite> sites,
                                     const Ranking& ranking) {
  const CallSiteFinder finder(profile);
  std::vector<PickedStack> picked;
  for (const HeapSite& site : sites) {
    if (ranking.needs == Needs::kAccesses && !site.accesses) continue;
    const Amount amount = amount_of(site, ranking.figure);
    if (amount.samples == 0 || (ranking.picks && !ranking.picks(site, *profile.heap))) continue;
    picked.push_back({&site, finder.find(site.stack), amount.weight});
  }
  return picked;
}

// A leak may be spread over stacks that each rise too seldom to show it. So those of one line and
// caller that are not growing by themselves are judged together.
std::vector<PickedStack> pick_by_trend(const Profile& profile, std::span<const HeapSite> sites,
                                       Growth::Trend trend, Range<int64_t> time_ns) {
  const CallSiteFinder finder(profile);
  const auto key_of = [&](const CallSite& place) {
    return SiteKey(line_of_site(place), caller_of_site(profile, place));
  };
  std::vector<std::pair<PickedStack, Growth::Trend>> judged;
  HashMap<SiteKey, std::vector<LiveChange>> rests;
  for (const HeapSite& site : sites) {
    if (site.changes.empty()) continue;
    const Growth growth = find_growth(site.changes, time_ns);
    if (growth.kept_bytes == 0) continue;
    judged.push_back(
        {{&site, finder.find(site.stack), std::max(growth.kept_bytes, site.at_exit.bytes)},
         growth.trend});
    if (growth.trend == Growth::Trend::kGrowing) continue;
    add_changes(rests[key_of(judged.back().first.place)], site.changes);
  }
  absl::erase_if(rests, [&](const auto& rest) {
    return find_growth(rest.second, time_ns).trend != Growth::Trend::kGrowing;
  });
  std::vector<PickedStack> picked;
  for (const auto& [stack, own_trend] : judged) {
    if ((rests.contains(key_of(stack.place)) ? Growth::Trend::kGrowing : own_trend) == trend) {
      picked.push_back(stack);
    }
  }
  return picked;
}

HashSet<SiteKey> find_heavy_callers(const Profile& profile, std::span<const PickedStack> stacks) {
  constexpr int64_t kMostHeavyCallers = 10;
  HashMap<SiteKey, int64_t> weights;
  int64_t whole = 0;
  for (const PickedStack& stack : stacks) {
    int64_t& weight = weights[{line_of_site(stack.place), caller_of_site(profile, stack.place)}];
    weight = saturating_sum(weight, stack.weight);
    whole = saturating_sum(whole, stack.weight);
  }
  HashSet<SiteKey> heavy;
  for (const auto& [key, weight] : weights) {
    if (weight >= whole / kMostHeavyCallers) heavy.insert(key);
  }
  return heavy;
}

// A part is named only if all the stacks have it.
void keep_shared_parts(const Profile& profile, CallSite& shared, const CallSite& place) {
  if (caller_of_site(profile, shared) != caller_of_site(profile, place)) shared.caller = {};
  if (shared.function_host != place.function_host) shared.function_host = {};
  if (shared.library_callee != place.library_callee) shared.library_callee = {};
}

}  // namespace

std::vector<std::string> ranking_names() {
  std::vector<std::string> names;
  for (const Ranking& ranking : kRankings) names.emplace_back(ranking.name);
  return names;
}

const Ranking& ranking_by(HeapFigure figure) {
  return *std::ranges::find(kRankings, figure, &Ranking::figure);
}

const Ranking& find_ranking(const Profile& profile, std::string_view name) {
  const Ranking& ranking = *std::ranges::find(kRankings, name, &Ranking::name);
  if (!profile.heap) {
    fail("--rank, --by-stack and --depth need a profile from `sonde heap`, or another of a heap");
  }
  const std::string lack = what_ranking_lacks(profile, ranking);
  if (!lack.empty()) fail("--rank {} needs {}", name, lack);
  return ranking;
}

std::vector<const Ranking*> available_rankings(const Profile& profile) {
  std::vector<const Ranking*> rankings;
  for (const Ranking& ranking : kRankings) {
    if (what_ranking_lacks(profile, ranking).empty()) rankings.push_back(&ranking);
  }
  return rankings;
}

std::vector<HeapSite> sites_by_stack(const Profile& profile, const Filter& filter,
                                     bool wants_mappings) {
  const StackFilter passes(profile, filter);
  std::vector<HeapSite> sites;
  std::vector<uint32_t> positions(profile.stacks.size() + 1);  // from 1; the last is for no stack
  for (const ThreadId id : choose_threads(profile, filter)) {
    const Thread& thread = profile.threads[id];
    for (const HeapSite& site : wants_mappings ? thread.mapping_sites : thread.heap_sites) {
      if (!passes(site.stack)) continue;
      uint32_t& position = site.stack ? positions[site.stack.index()] : positions.back();
      if (position != 0) {
        sites[position - 1] += site;
      } else {
        sites.push_back(site);
        position = sites.size();
      }
    }
  }
  return sites;
}

std::vector<RankedSite> rank_sites(const Profile& profile, std::span<const HeapSite> sites,
                                   const Ranking& ranking, SiteGrouping grouping,
                                   Range<int64_t> time_ns) {
  struct Group {
    size_t position = 0;
    int64_t heaviest = 0;
  };
  const std::vector<PickedStack> stacks =
      ranking.needs == Needs::kChanges ? pick_by_trend(profile, sites, ranking.trend, time_ns)
                                       : pick_stacks(profile, sites, ranking);
  HashSet<SiteKey> heavy_callers;
  if (grouping == SiteGrouping::kByCaller) heavy_callers = find_heavy_callers(profile, stacks);
  HashMap<SiteKey, Group> groups;
  HashMap<SiteLine, int> site_counts;
  std::vector<RankedSite> ranked;
  for (const auto& [site, place, weight] : stacks) {
    SiteKey key(line_of_site(place), caller_of_site(profile, place));
    if (!heavy_callers.contains(key)) key.second = {};
    Group alone{ranked.size()};
    Group& group =
        grouping == SiteGrouping::kByStack ? alone : groups.try_emplace(key, alone).first->second;
    if (group.position == ranked.size()) {
      ranked.push_back({place, *site});
      ++site_counts[key.first];
    } else {
      ranked[group.position].sum += *site;
    }
    RankedSite& entry = ranked[group.position];
    entry.stack_positions.push_back(site - sites.data());
    entry.figure = saturating_sum(entry.figure, weight);
    keep_shared_parts(profile, entry.place, place);
    if (weight > group.heaviest) {
      group.heaviest = weight;
      entry.sum.stack = site->stack;
    }
  }
  for (RankedSite& entry : ranked) entry.shares_line = site_counts[line_of_site(entry.place)] > 1;
  // Sites are large, so it is their positions that are sorted.
  std::vector<size_t> order(ranked.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t at) { return ranked[at].figure; });
  std::vector<RankedSite> sorted;
  sorted.reserve(order.size());
  for (const size_t at : order) sorted.push_back(std::move(ranked[at]));
  return sorted;
}

HeapTotals total_heap(const Profile& profile, const Filter& filter, const StackFilter* only) {
  const StackFilter passes(profile, filter);
  const auto counts = [&](const HeapSite& site) {
    return passes(site.stack) && (!only || (*only)(site.stack)) &&
           filter.window_ns().contains(site.first_time_ns);
  };
  HeapTotals totals{.time_ns = time_of_heap(profile, filter)};
  Table<ProcessId, HeapAmount> peaks(profile.processes.size());
  HashSet<ProcessId> allocators;
  for (const ThreadId id : choose_threads(profile, filter)) {
    const Thread& thread = profile.threads[id];
    for (const HeapSite& site : thread.mapping_sites) {
      if (counts(site)) totals.mappings += site;
    }
    HeapSite own;
    for (const HeapSite& site : thread.heap_sites) {
      if (counts(site)) own += site;
    }
    if (own.is_empty()) continue;
    totals.heap += own;
    allocators.insert(thread.process);
    peaks[thread.process] += own.at_peak;
    if (!totals.largest || peaks[thread.process].bytes > peaks[totals.largest].bytes) {
      totals.largest = thread.process;
    }
  }
  totals.process_count = std::ssize(allocators);
  return totals;
}

}  // namespace sonde
