#include "report/heap_report.h"
#include "report/heap_wording.h"
#include "report/json_fields.h"

namespace sonde {
namespace {

// Each figure is null unless it is known.
void write_heap_figures(const HeapRecording& heap, const HeapSite& site, bool has_own_peak,
                        JsonWriter& json) {
  using enum HeapPart;
  const auto write_amount = [&](const std::string& key, const HeapAmount& amount, bool has_bytes,
                                bool has_blocks) {
    json.field(key + "_bytes", only_if(has_bytes, amount.bytes));
    json.field(key + "_blocks", only_if(has_blocks, amount.blocks));
  };
  has_own_peak &= heap.has(kOwnPeaks);
  write_amount("total", site.total, heap.has(kTotalBytes), heap.has(kTotalBlocks));
  write_amount("own_peak", site.at_own_peak, has_own_peak, has_own_peak);
  write_amount("peak", site.at_peak, heap.has(kPeakBytes), heap.has(kPeakBlocks));
  write_amount("leaked", site.at_exit, heap.has(kExitBytes), heap.has(kExitBlocks));
  const bool is_sampled = heap.sample_bytes != 0;
  json.field("total_error_bytes", only_if(is_sampled && heap.has(kTotalBytes),
                                          margin_of_estimate_bytes(heap, site.total)));
  json.field("leaked_error_bytes", only_if(is_sampled && heap.has(kExitBytes),
                                           margin_of_estimate_bytes(heap, site.at_exit)));
  json.field("lifetimes", only_if(heap.has(kLifetimes), site.lifetimes));
  json.field("temporary_blocks", only_if(heap.has_temporaries, site.temporary_blocks));
  const std::optional<Accesses>& accesses = site.accesses;
  json.field("read_bytes", accesses ? std::optional(accesses->read_bytes) : std::nullopt);
  json.field("written_bytes", accesses ? std::optional(accesses->written_bytes) : std::nullopt);
}

void write_mapping_figures(const HeapRecording& heap, const HeapSite& site, JsonWriter& json) {
  json.field("total_bytes", only_if(heap.is_from_agent, site.total.bytes));
  json.field("calls", only_if(heap.is_from_agent, site.total.blocks));
  json.field("peak_bytes", site.at_peak.bytes);
  json.field("exit_bytes", only_if(heap.is_from_agent, site.at_exit.bytes));
}

void write_growth(const Growth& growth, JsonWriter& json) {
  json.field("trend", only_if(growth.trend != Growth::Trend::kNone,
                              growth.trend == Growth::Trend::kGrowing ? "growing" : "levelled"));
  json.field("kept_bytes", growth.kept_bytes);
  json.field("bytes_per_second", growth.bytes_per_second);
  json.key("live_bytes").values(growth.live_bytes, std::identity());
}

void write_code_place(const Profile& profile, FunctionId function, StringId file, uint32_t line,
                      JsonWriter& json) {
  json.field("function", function ? std::optional(profile.name_of(function)) : std::nullopt);
  json.field("file", only_if(bool(file), profile.strings[file]));
  json.field("line", only_if(line != 0, line));
}

void write_ranked_site(const Profile& profile, const RankedSite& site, const HeapReport& report,
                       JsonWriter& json) {
  const CallSite& place = site.place;
  write_code_place(profile, place.main_function(), place.file, place.line, json);
  write_site_figures(profile, site, report, json);
  if (!report.ranking->is_of_mappings()) {
    const bool has_histogram = site.sum.accesses && !site.sum.accesses->histogram.empty();
    json.key("histogram");
    has_histogram ? json.values(site.sum.accesses->histogram, std::identity())
                  : json.value(nullptr);
  }
  json.key("stack").array([&] {
    size_t left = report.most_frames;
    for (StackId at = site.sum.stack; at && left-- > 0; at = profile.stacks[at].caller) {
      const Frame& frame = profile.frame_of(at);
      json.object([&] { write_code_place(profile, frame.function, frame.file, frame.line, json); });
    }
  });
}

}  // namespace

void write_site_figures(const Profile& profile, const RankedSite& site, const HeapReport& report,
                        JsonWriter& json) {
  json.field("stacks", site.stack_positions.size());
  if (report.ranking->is_of_mappings()) return write_mapping_figures(*profile.heap, site.sum, json);
  write_heap_figures(*profile.heap, site.sum, site.stack_positions.size() == 1, json);
  json.key("growth");
  if (!profile.heap->has_changes) return json.value(nullptr);
  json.object([&] { write_growth(find_growth(site.sum.changes, report.totals.time_ns), json); });
}

void write_heap_json(const Profile& profile, const HeapReport& report, JsonWriter& json) {
  const HeapRecording& heap = *profile.heap;
  const bool is_heap = heap.mode == HeapMode::kHeap;
  json.field("mode", name_of(heap.mode));
  json.field("time_unit", heap.time_unit);
  json.field("attached", heap.is_attached);
  json.field("sample_bytes", only_if(heap.sample_bytes != 0, heap.sample_bytes));
  write_heap_figures(heap, report.totals.heap, false, json);
  json.key("mapped");
  const bool has_mappings = is_heap && heap.has_mappings();
  has_mappings ? json.object([&] { write_mapping_figures(heap, report.totals.mappings, json); })
               : json.value(nullptr);
  json.key("uninstrumented").values(heap.uninstrumented, std::identity());
  json.key("processes").objects(profile.processes, [&](const Process& process) {
    json.field("pid", only_if(!profile.coverage.lacks_pids, process.pid));
    json.field("name", process.name);
    json.field("peak_time", only_if(heap.has(HeapPart::kPeakTime), process.heap_peak_time));
    json.field("peak_rss_bytes", process.peak_resident_bytes);
    json.key("curve").objects(process.heap, [&](const HeapPoint& point) {
      json.field("time_ns", point.time_ns);
      json.field("heap_bytes", point.heap_bytes);
      json.field("mapped_bytes", only_if(has_mappings, point.mapped_bytes));
    });
  });
  json.field("rank", report.ranking->name);
  json.key("sites").objects(report.shown_sites(), [&](const RankedSite& site) {
    write_ranked_site(profile, site, report, json);
  });
}

}  // namespace sonde
