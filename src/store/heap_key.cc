#include "store/heap_key.h"

#include "store/histogram_runs.h"
#include "store/json_columns.h"

namespace sonde {
namespace {

struct AmountColumns {
  std::string_view bytes;
  std::string_view blocks;
  HeapAmount HeapSite::*member;
};

constexpr std::array kAmountColumns = std::to_array<AmountColumns>({
    {"bytes", "blocks", &HeapSite::total},
    {"ownPeakBytes", "ownPeakBlocks", &HeapSite::at_own_peak},
    {"peakBytes", "peakBlocks", &HeapSite::at_peak},
    {"exitBytes", "exitBlocks", &HeapSite::at_exit},
});

void write_sites(const std::vector<HeapSite>& sites, JsonWriter& json) {
  json.key("stack").values(sites, [](const HeapSite& site) { return site.stack; });
  json.key("firstTimeNs").values(sites, [](const HeapSite& site) { return site.first_time_ns; });
  for (const AmountColumns& columns : kAmountColumns) {
    const auto member = columns.member;
    json.key(columns.bytes).values(sites, [&](const HeapSite& site) {
      return (site.*member).bytes;
    });
    json.key(columns.blocks).values(sites, [&](const HeapSite& site) {
      return (site.*member).blocks;
    });
  }
  json.key("lifetimes").values(sites, [](const HeapSite& site) { return site.lifetimes; });
  json.key("accesses").array([&] {
    for (size_t row = 0; row < sites.size(); ++row) {
      const std::optional<Accesses>& accesses = sites[row].accesses;
      if (!accesses) continue;
      json.object([&] {
        json.field("row", row);
        json.field("read", accesses->read_bytes);
        json.field("written", accesses->written_bytes);
        write_histogram(accesses->histogram, json.key("histogram"));
      });
    }
  });
}

std::vector<HeapSite> read_sites(JsonValue table, const Profile& profile,
                                 HistogramReader& histograms) {
  std::vector<HeapSite> sites;
  for (const int64_t stack : table["stack"].integers()) {
    sites.push_back({optional_id(stack, profile.stacks, "stack")});
  }
  const auto fill = [&](std::string_view name, auto field_of) {
    const std::vector<int64_t> column = read_column(table, name, sites.size());
    for (size_t i = 0; i < sites.size(); ++i) *field_of(sites[i]) = checked_count(column[i], name);
  };
  fill("firstTimeNs", [](HeapSite& site) { return &site.first_time_ns; });
  for (const AmountColumns& columns : kAmountColumns) {
    fill(columns.bytes, [&](HeapSite& site) { return &(site.*columns.member).bytes; });
    fill(columns.blocks, [&](HeapSite& site) { return &(site.*columns.member).blocks; });
  }
  fill("lifetimes", [](HeapSite& site) { return &site.lifetimes; });
  for (const JsonValue& entry : table["accesses"].items()) {
    sites[checked_index(entry["row"].integer(), sites.size(), "site")].accesses = {
        checked_count(entry["read"].integer(), "read"),
        checked_count(entry["written"].integer(), "written"), histograms.read(entry["histogram"])};
  }
  return sites;
}

}  // namespace

void write_heap_key(const Profile& profile, JsonWriter& json) {
  const HeapRecording& heap = *profile.heap;
  json.field("mode", name_of(heap.mode));
  json.field("fromAgent", heap.is_from_agent);
  json.field("timeUnit", heap.time_unit);
  json.field("millionTimeUnits", heap.million_time_units);
  json.field("shortLifetime", heap.short_lifetime);
  json.field("endTime", heap.end_time);
  json.key("uninstrumented").values(heap.uninstrumented, std::identity());
  json.key("threads").objects(profile.threads, [&](const Thread& thread) {
    json.key("sites").object([&] { write_sites(thread.heap_sites, json); });
    if (thread.mapping_sites.empty()) return;
    json.key("mappings").object([&] { write_sites(thread.mapping_sites, json); });
  });
  json.key("processes").objects(profile.processes, [&](const Process& process) {
    json.field("peakTime", process.heap_peak_time);
    write_times(process.heap, &HeapPoint::time_ns, json);
    json.key("heap").values(process.heap, [](const HeapPoint& point) { return point.heap_bytes; });
    json.key("mapped").values(process.heap,
                              [](const HeapPoint& point) { return point.mapped_bytes; });
  });
}

void read_heap_key(JsonValue key, Profile& profile) {
  HeapRecording& heap = profile.heap.emplace(HeapRecording{
      enum_named<HeapMode>(key["mode"], kHeapModeNames), key["fromAgent"].is_true(),
      std::string(key["timeUnit"].text()), std::string(key["millionTimeUnits"].text()),
      key["shortLifetime"].integer(), key["endTime"].integer()});
  for (const JsonValue& name : key["uninstrumented"].items()) {
    heap.uninstrumented.emplace_back(name.text());
  }
  HistogramReader histograms;
  const std::vector<JsonValue> threads = items_for_each_row(key, "threads", profile.threads.size());
  for (const ThreadId id : profile.threads.ids()) {
    Thread& thread = profile.threads[id];
    thread.heap_sites = read_sites(threads[id.index()]["sites"], profile, histograms);
    thread.mapping_sites = read_sites(threads[id.index()]["mappings"], profile, histograms);
  }
  const auto processes = items_for_each_row(key, "processes", profile.processes.size());
  for (const ProcessId id : profile.processes.ids()) {
    const JsonValue& entry = processes[id.index()];
    Process& process = profile.processes[id];
    process.heap_peak_time = entry["peakTime"].integer();
    const std::vector<int64_t> times = read_times(entry);
    const std::vector<int64_t> bytes = read_column(entry, "heap", times.size());
    const std::vector<int64_t> mapped = read_column(entry, "mapped", times.size());
    for (size_t i = 0; i < times.size(); ++i) {
      process.heap.push_back(
          {times[i], checked_count(bytes[i], "heap"), checked_count(mapped[i], "mapped")});
    }
  }
}

}  // namespace sonde
