#include <fmt/format.h>

#include "analysis/function_names.h"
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
    if (all.total.blocks == 0) {
      constexpr std::array kNothing = {
          "No allocation was seen.", "No call of memcpy or its kin was seen.",
          "No event was seen. A program makes them with ad_hoc_event, from <sonde/dhat.h>."};
      page_.line(kNothing[static_cast<size_t>(mode)], Tone::kWarning);
    }
    add_heap_totals(profile_, totals_, page_);
    const std::vector<HeapSite> sites = sites_by_stack(profile_, {});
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
  // Processes have their peaks at different times, so only the largest is shown.
  void add_peak(const std::vector<HeapSite>& sites) {
    if (totals_.process_count < 2) {
      return add_ranking("peak", sites, totals_.heap.at_peak.bytes, 3, 2);
    }
    const Process& process = profile_.processes[totals_.largest];
    const std::vector<HeapSite> own = sites_by_stack(profile_, {.only_process = totals_.largest});
    const int64_t bytes =
        total_heap(profile_, {.only_process = totals_.largest}).heap.at_peak.bytes;
    add_ranking("peak", own, bytes, 3, 2,
                fmt::format(" OF THE LARGEST PROCESS: {} in {} (pid {})", format_bytes(bytes),
                            process.name, process.pid));
  }

  TextPage::Row site_row(const Ranking& ranking, const RankedSite& site, int64_t whole,
                         size_t width) const {
    const HeapMode mode = profile_.heap->mode;
    const HeapAmount amount =
        ranking.figure == HeapFigure::kLeaked ? site.sum.at_exit
        : ranking.figure == HeapFigure::kBytes || ranking.figure == HeapFigure::kBlocks
            ? site.sum.total
            : site.sum.at_peak;
    return {format_percent(site.figure, whole),
            mode == HeapMode::kAdHoc ? format_counted(amount.bytes, "unit")
                                     : format_bytes(amount.bytes),
            amount.blocks == 0 ? "" : format_counted(amount.blocks, block_noun(mode)),
            name_site(profile_, site.place, width * 30 / 100),
            shorten_place(locate_site(profile_, site.place), std::max<size_t>(width / 5, 16)),
            width >= kNarrowestWithCallers || site.shares_line
                ? name_caller(profile_, site, width / 6)
                : ""};
  }

  void add_ranking(std::string_view name, std::span<const HeapSite> sites, int64_t whole,
                   size_t most_rows, int least_percent, const std::string& detail = {}) {
    const Ranking& ranking = find_ranking(profile_, name);
    const SiteGrouping grouping =
        page_.width() < kNarrowestWithCallers ? SiteGrouping::kByLine : SiteGrouping::kByCaller;
    const std::vector<RankedSite> ranked = rank_sites(profile_, sites, ranking, grouping);
    const int64_t least = whole / 100 * least_percent;
    if (ranked.empty() || ranked[0].figure < least) return;
    const auto add_rows = [&](size_t width, TextRows& rows) {
      for (const RankedSite& site : first_rows(ranked, most_rows)) {
        if (site.figure >= least) rows.push_back(site_row(ranking, site, whole, width));
      }
    };
    page_.heading(std::string(ranking.title) + detail);
    page_.fitted_table({key_figures(), figures(), figures(), {}, details(), details()}, add_rows);
  }

  const Profile& profile_;
  TextPage& page_;
  HeapTotals totals_;
};

}  // namespace

void add_heap_summary(const Profile& profile, TextPage& page) { HeapSummary(profile, page).add(); }

}  // namespace sonde
