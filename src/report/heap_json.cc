#include "report/heap_report.h"
#include "report/json_fields.h"

namespace sonde {
namespace {

// Each figure is null unless it is known.
void write_heap_figures(const HeapSite& site, bool has_lifetimes, bool has_own_peak,
                        JsonWriter& json) {
  const auto write_amount = [&](const std::string& key, const HeapAmount& amount, bool is_known) {
    json.field(key + "_bytes", only_if(is_known, amount.bytes));
    json.field(key + "_blocks", only_if(is_known, amount.blocks));
  };
  write_amount("total", site.total, true);
  write_amount("own_peak", site.at_own_peak, has_lifetimes && has_own_peak);
  write_amount("peak", site.at_peak, has_lifetimes);
  write_amount("leaked", site.at_exit, has_lifetimes);
  json.field("lifetimes", only_if(has_lifetimes, site.lifetimes));
  const std::optional<Accesses>& accesses = site.accesses;
  json.field("read_bytes", accesses ? std::optional(accesses->read_bytes) : std::nullopt);
  json.field("written_bytes", accesses ? std::optional(accesses->written_bytes) : std::nullopt);
}

void write_mapping_figures(const HeapSite& site, JsonWriter& json) {
  json.field("total_bytes", site.total.bytes);
  json.field("calls", site.total.blocks);
  json.field("peak_bytes", site.at_peak.bytes);
  json.field("exit_bytes", site.at_exit.bytes);
}

void write_code_place(const Profile& profile, FunctionId function, StringId file, uint32_t line,
                      JsonWriter& json) {
  json.field("function", function ? std::optional(profile.name_of(function)) : std::nullopt);
  json.field("file", only_if(bool(file), profile.strings[file]));
  json.field("line", only_if(line != 0, line));
}

}  // namespace

void write_ranked_site(const Profile& profile, const RankedSite& site, const HeapReport& report,
                       JsonWriter& json) {
  const CallSite& place = site.place;
  write_code_place(profile, place.main_function(), place.file, place.line, json);
  json.field("stacks", site.stack_count);
  if (report.ranking->is_of_mappings()) {
    write_mapping_figures(site.sum, json);
  } else {
    write_heap_figures(site.sum, profile.heap->mode == HeapMode::kHeap, site.stack_count == 1,
                       json);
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

void write_heap_json(const Profile& profile, const HeapReport& report, JsonWriter& json) {
  const HeapRecording& heap = *profile.heap;
  const bool is_heap = heap.mode == HeapMode::kHeap;
  json.field("mode", name_of(heap.mode));
  json.field("time_unit", heap.time_unit);
  write_heap_figures(report.totals.heap, is_heap, false, json);
  json.key("mapped");
  const bool has_mappings = is_heap && heap.has_mappings();
  has_mappings ? json.object([&] { write_mapping_figures(report.totals.mappings, json); })
               : json.value(nullptr);
  json.key("uninstrumented").values(heap.uninstrumented, std::identity());
  json.key("processes").objects(profile.processes, [&](const Process& process) {
    json.field("pid", process.pid);
    json.field("name", process.name);
    json.field("peak_time", only_if(is_heap, process.heap_peak_time));
    json.field("peak_rss_bytes", process.peak_resident_bytes);
    json.key("curve").objects(process.heap, [&](const HeapPoint& point) {
      json.field("time_ns", point.time_ns);
      json.field("heap_bytes", point.heap_bytes);
      json.field("mapped_bytes", point.mapped_bytes);
    });
  });
  json.field("rank", report.ranking->name);
  json.key("sites").objects(report.shown_sites(), [&](const RankedSite& site) {
    write_ranked_site(profile, site, report, json);
  });
}

}  // namespace sonde
