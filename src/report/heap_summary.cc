#include <fmt/format.h>

#include "analysis/function_names.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/heap_wording.h"
#include "report/units.h"

namespace sonde {
namespace {

// A few letters of a caller would say nothing.
constexpr size_t kNarrowestWithCallers = 72;

class HeapSummary {
 public:
  HeapSummary(const Profile& profile, TextPage& page)
      : profile_(profile), page_(page), totals_(total_heap(profile, {})) {}

  void add() {
    const HeapMode mode = profile_.heap->mode;
    const HeapSite& all = totals_.heap;
    if (all.is_empty()) {
      constexpr std::array kNothing = {
          "No allocation was seen.", "No call of memcpy or its kin was seen.",
          "No event was seen. A program makes them with ad_hoc_event, from <sonde/dhat.h>."};
      page_.line(kNothing[static_cast<size_t>(mode)], Tone::kWarning);
    }
    add_heap_totals(profile_, totals_, page_);
    const std::vector<HeapSite> sites = sites_by_stack(profile_, {});
    if (profile_.heap->has_changes) add_growth(sites);
    add_ranking("total", sites, all.total.bytes, mode == HeapMode::kHeap ? 5 : 10, 0);
    if (mode != HeapMode::kHeap) return;
    add_peak(sites);
    add_ranking("at-exit", sites, all.at_exit.bytes, 3, 5);
    add_ranking("short-lived", sites, all.total.blocks, 2, 10);
    if (all.accesses) add_ranking("never-read", sites, all.total.bytes, 2, 5);
    if (const int64_t mapped = totals_.mappings.at_peak.bytes; mapped * 10 > all.at_peak.bytes) {
      add_ranking("mapped", sites_by_stack(profile_, {}, true), mapped, 2, 5);
    }
  }

 private:
  // A short run, or a few kilobytes, shows no trend worth the room.
  void add_growth(const std::vector<HeapSite>& sites) {
    constexpr int64_t kLeastBytes = 100'000;
    if (totals_.time_ns.size() < kNsPerSecond) return;
    for (const std::string_view name : {"growing", "levelled"}) {
      const Ranking& ranking = find_ranking(profile_, name);
      std::vector<RankedSite> ranked =
          rank_sites(profile_, sites, ranking, SiteGrouping::kByCaller, totals_.time_ns);
      const int64_t least = std::max(kLeastBytes, ranked.empty() ? 0 : ranked[0].figure / 50);
      std::erase_if(ranked, [&](const RankedSite& site) { return site.figure < least; });
      if (ranked.empty() && !profile_.heap->is_attached) return;
      if (ranked.empty()) continue;
      const bool is_growing = ranking.trend == Growth::Trend::kGrowing;
      page_.heading(std::string(ranking.title));
      page_.fitted_table({key_figures(), figures(), details(), {}, details(), details()},
                         [&](size_t width, TextRows& rows) {
                           for (const RankedSite& site : first_rows(ranked, is_growing ? 3 : 2)) {
                             rows.push_back(growth_row(ranking, site, width));
                           }
                         });
      if (is_growing) add_turnover_warning(profile_, ranked, totals_.time_ns, page_);
    }
  }

  TextPage::Row growth_row(const Ranking& ranking, const RankedSite& site, size_t width) const {
    const Growth growth = find_growth(site.sum.changes, totals_.time_ns);
    TextPage::Row row{describe_trend(profile_, site.sum, growth),
                      estimate(in_blocks_of(site.sum, site.figure)),
                      draw_bars(heights_of_growth(growth, 8))};
    row.heights[row.size() - 1] = heights_of_growth(growth, Growth::kPointCount);
    return with_names(std::move(row), ranking, site, width);
  }

  std::string estimate(const HeapAmount& amount) const {
    return std::string(trim(format_bytes(amount.bytes) + " " + describe_error(profile_, amount)));
  }

  TextPage::Row with_names(TextPage::Row row, const Ranking& ranking, const RankedSite& site,
                           size_t width) const {
    row.subjects[row.size()] = {
        .function = site.place.main_function(), .line = site.place.line, .ranking = ranking.name};
    row.push_back(name_site(profile_, site.place, width * 30 / 100));
    row.push_back(
        shorten_place(locate_site(profile_, site.place), std::max<size_t>(width / 5, 16)));
    row.push_back(width >= kNarrowestWithCallers || site.shares_line
                      ? name_caller(profile_, site, width / 6)
                      : "");
    return row;
  }

  // Processes have their peaks at different times, so only the largest is shown.
  void add_peak(const std::vector<HeapSite>& sites) {
    if (totals_.process_count < 2 || !profile_.heap->has(HeapPart::kPeakBytes)) {
      return add_ranking("peak", sites, totals_.heap.at_peak.bytes, 3, 2);
    }
    const Process& process = profile_.processes[totals_.largest];
    const Filter largest{.only_process = totals_.largest};
    const int64_t bytes = total_heap(profile_, largest).heap.at_peak.bytes;
    add_ranking(
        "peak", sites_by_stack(profile_, largest), bytes, 3, 2,
        fmt::format(" OF THE LARGEST PROCESS: {} in {}{}", format_bytes(bytes), process.name,
                    profile_.coverage.lacks_pids ? "" : fmt::format(" (pid {})", process.pid)));
  }

  TextPage::Row site_row(const Ranking& ranking, const RankedSite& site, int64_t whole,
                         size_t width) const {
    const HeapMode mode = profile_.heap->mode;
    const HeapAmount amount =
        ranking.figure == HeapFigure::kLeaked ? site.sum.at_exit
        : ranking.figure == HeapFigure::kBytes || ranking.figure == HeapFigure::kBlocks
            ? site.sum.total
            : site.sum.at_peak;
    return with_names(
        {format_percent(site.figure, whole),
         mode == HeapMode::kAdHoc ? format_counted(amount.bytes, "unit") : estimate(amount),
         amount.blocks == 0 ? "" : format_counted(amount.blocks, block_noun(mode))},
        ranking, site, width);
  }

  void add_ranking(std::string_view name, std::span<const HeapSite> sites, int64_t whole,
                   size_t most_rows, int least_percent, const std::string& detail = {}) {
    const auto found = std::ranges::find(rankings_, name, &Ranking::name);
    if (found == rankings_.end()) return;
    const Ranking& ranking = **found;
    // The first that a profile has gets the most room.
    if (found == rankings_.begin()) most_rows = std::max<size_t>(most_rows, 5);
    const SiteGrouping grouping =
        page_.width() < kNarrowestWithCallers ? SiteGrouping::kByLine : SiteGrouping::kByCaller;
    const std::vector<RankedSite> ranked =
        rank_sites(profile_, sites, ranking, grouping, totals_.time_ns);
    const int64_t least = whole / 100 * least_percent;
    if (ranked.empty() || ranked[0].figure < least) return;
    const auto add_rows = [&](size_t width, TextRows& rows) {
      for (const RankedSite& site : first_rows(ranked, most_rows)) {
        if (site.figure >= least) rows.push_back(site_row(ranking, site, whole, width));
      }
    };
    page_.heading(title_of(profile_, ranking) + detail);
    page_.fitted_table({key_figures(), figures(), figures(), {}, details(), details()}, add_rows);
  }

  const Profile& profile_;
  TextPage& page_;
  HeapTotals totals_;
  std::vector<const Ranking*> rankings_ = available_rankings(profile_);
};

}  // namespace

void add_heap_summary(const Profile& profile, TextPage& page) { HeapSummary(profile, page).add(); }

}  // namespace sonde
