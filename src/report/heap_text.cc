#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/function_names.h"
#include "base/text.h"
#include "report/heap_wording.h"
#include "report/units.h"

namespace sonde {
namespace {

// A bar for each run of bytes with equal counts, or for equal stretches if runs are many.
void add_histogram(std::span<const int64_t> histogram, TextPage& page) {
  constexpr size_t kMostBars = 32;
  const auto longest_bar = static_cast<double>(std::min<size_t>(page.width() / 3, 40));
  size_t run_count = 1;
  for (size_t i = 1; i < histogram.size(); ++i) run_count += histogram[i] != histogram[i - 1];
  const size_t step = run_count <= kMostBars ? 1 : (histogram.size() + kMostBars - 1) / kMostBars;
  const auto highest = static_cast<double>(std::max<int64_t>(std::ranges::max(histogram), 1));

  TextRows rows;
  for (size_t start = 0, end = 0; start < histogram.size(); start = end) {
    end = std::min(start + step, histogram.size());
    while (step == 1 && end < histogram.size() && histogram[end] == histogram[start]) ++end;
    const auto [least, most] = std::ranges::minmax(histogram.subspan(start, end - start));
    const auto bar =
        static_cast<size_t>(std::ceil(static_cast<double>(most) / highest * longest_bar));
    rows.push_back({" ",
                    end - start == 1 ? std::to_string(start) : fmt::format("{}-{}", start, end - 1),
                    (least == most ? "" : format_count(least) + " to ") + format_count(most),
                    std::string(bar, '#')});
  }
  page.table({{}, figures("offset"), figures("accesses"), {}}, rows);
}

std::string describe_accesses(int64_t bytes, int64_t allocated_bytes) {
  if (bytes == 0) return "none";
  allocated_bytes = std::max<int64_t>(allocated_bytes, 1);
  const double ratio = static_cast<double>(bytes) / static_cast<double>(allocated_bytes);
  return fmt::format("{}, {} for each byte", format_counted(bytes, "byte"),
                     ratio < 0.01   ? "<0.01"
                     : ratio < 1000 ? fmt::format("{:.2f}", ratio)
                                    : format_count(bytes / allocated_bytes));
}

void add_site_figures(const Profile& profile, const RankedSite& site, bool is_mapping,
                      TextPage& page) {
  const HeapSite& sum = site.sum;
  const auto add = [&](std::string_view label, const std::string& text) {
    page.line(fmt::format("  {:<9} {}", label, text));
  };
  const HeapRecording& heap = *profile.heap;
  if (is_mapping) {
    if (!heap.is_from_agent) return add("at peak", format_counted(sum.at_peak.bytes, "byte"));
    add("total", fmt::format("{} in {}", format_counted(sum.total.bytes, "byte"),
                             format_counted(sum.total.blocks, "call")));
    add("at peak", format_counted(sum.at_peak.bytes, "byte"));
    return add("at exit", format_counted(sum.at_exit.bytes, "byte"));
  }
  const int64_t blocks = std::max<int64_t>(sum.total.blocks, 1);
  const char* unit = heap.mode == HeapMode::kAdHoc ? "unit" : "byte";
  if (!sum.total.is_empty()) {
    add("total", describe_amount(profile, sum.total) +
                     (blocks == 1 || !heap.has(HeapPart::kTotalBytes)
                          ? ""
                          : fmt::format(", of {} on average",
                                        format_counted(sum.total.bytes / blocks, unit))));
  }
  if (heap.mode != HeapMode::kHeap) return;
  if (heap.has(HeapPart::kLifetimes)) {
    add("lifetime",
        format_heap_time(heap, sum.lifetimes / blocks) + (blocks == 1 ? "" : " on average"));
  }
  if (sum.temporary_blocks != 0) add("temporary", format_counted(sum.temporary_blocks, "block"));
  // Several stacks have their own peaks at different times.
  if (site.stack_positions.size() == 1 && heap.has(HeapPart::kOwnPeaks)) {
    add("own peak", describe_amount(profile, sum.at_own_peak));
  }
  if (!sum.at_peak.is_empty()) add("at peak", describe_amount(profile, sum.at_peak));
  if (!sum.at_exit.is_empty()) {
    add(heap.ends_before_exit() ? "at end" : "at exit", describe_amount(profile, sum.at_exit));
  }
  if (!sum.accesses) return;
  const Accesses& accesses = *sum.accesses;
  add("reads", describe_accesses(accesses.read_bytes, sum.total.bytes));
  add("writes", describe_accesses(accesses.written_bytes, sum.total.bytes));
  if (!accesses.histogram.empty() && (accesses.read_bytes != 0 || accesses.written_bytes != 0)) {
    add_histogram(accesses.histogram, page);
  }
}

// From the program's own frame outwards, without the libraries in between.
void add_site_stack(const Profile& profile, const RankedSite& site, size_t most_frames,
                    TextPage& page) {
  const bool shows_all = most_frames == SIZE_MAX || !site.place.function;
  TextRows rows;
  for (StackId at = site.sum.stack; at; at = profile.stacks[at].caller) {
    const Frame& frame = profile.frame_of(at);
    if (!shows_all && frame.address && is_library_frame(profile, frame)) continue;
    if (rows.size() == most_frames) {
      rows.push_back({"", "...", ""});
      break;
    }
    rows.push_back({rows.empty() ? "stack   " : "",
                    shorten_name(profile.name_of(frame.function), page.width() * 55 / 100),
                    locate_site(profile, {frame.function, {}, {}, frame.file, frame.line})});
  }
  page.table({{}, {}, details()}, rows);
  if (site.stack_positions.size() > 1) {
    page.line(fmt::format("  {:<9} the heaviest of {} stacks; --by-stack lists each", "",
                          format_count(std::ssize(site.stack_positions))),
              Tone::kFaint);
  }
}

}  // namespace

void add_heap_sites(const Profile& profile, const HeapReport& report, TextPage& page) {
  const Ranking& ranking = *report.ranking;
  page.heading(title_of(profile, ranking));
  if (report.sites.empty()) page.line("  No site is of this kind.");
  const size_t count = report.shown_sites().size();
  for (const RankedSite& site : report.shown_sites()) {
    page.heading(trim(fmt::format("{}  {}  {}", format_percent(site.figure, report.whole(), 1),
                                  name_site(profile, site.place, page.width() * 60 / 100),
                                  locate_site(profile, site.place))));
    if (ranking.needs == Ranking::Needs::kChanges) {
      const Growth growth = find_growth(site.sum.changes, report.totals.time_ns);
      page.line(fmt::format("  {:<9} {}  {}, {}", "live",
                            draw_bars(heights_of_growth(growth, Growth::kPointCount)),
                            format_bytes(site.figure), describe_trend(profile, site.sum, growth)));
    }
    add_site_figures(profile, site, ranking.is_of_mappings(), page);
    add_site_stack(profile, site, report.most_frames, page);
  }
  if (ranking.trend == Growth::Trend::kGrowing) {
    add_turnover_warning(profile, report.sites, report.totals.time_ns, page);
  }
  if (count == report.sites.size()) return;
  page.line();
  page.line(fmt::format("and {} more; --top 0 shows all", report.sites.size() - count),
            Tone::kFaint);
}

}  // namespace sonde
