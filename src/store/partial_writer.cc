#include "base/json_writer.h"
#include "store/firefox_format.h"
#include "store/heap_key.h"
#include "store/partial_file.h"
#include "store/process_key.h"
#include "store/schedule_key.h"
#include "store/sonde_key.h"

namespace sonde {
namespace {

// The last rows of spans and of memory can still change, so they are written again.
constexpr size_t kUnsettledRows = 2;

// An array for each row from `written` on.
template <class Rows, class Fields>
void write_new_rows(std::string_view key, const Rows& rows, size_t& written, Fields fields_of,
                    JsonWriter& json) {
  if (written == rows.size()) return;
  json.key(key).array([&] {
    for (auto row = rows.begin() + written; row != rows.end(); ++row) {
      json.array([&] {
        std::apply([&](const auto&... field) { (json.value(field), ...); }, fields_of(*row));
      });
    }
  });
  written = rows.size();
}

template <class... Fields>
size_t hash_of(const Fields&... fields) {
  return absl::Hash<std::tuple<const Fields&...>>()(std::tie(fields...));
}

void write_first_line(const Profile& profile, Writer& out) {
  const Recording& recording = profile.recording;
  JsonWriter json(out);
  json.object([&] {
    json.field("sondePartial", 1);
    json.field("name", recording.name);
    json.field("arch", recording.arch_name);
    json.field("system", recording.system);
    json.field("startUnixMs", recording.start_unix_ms);
    write_recording(recording, json);
    json.key("events").objects(profile.events,
                               [&](const SampledEvent& event) { write_event(event, json); });
  });
  json.finish();
}

template <class Task>
void write_task(size_t index, int32_t id, const Task& task, JsonWriter& json) {
  json.field("index", index);
  json.field("id", id);
  json.field("name", task.name);
  json.field("startNs", task.lifetime.start_ns);
  json.field("endNs", task.lifetime.end_ns);
}

}  // namespace

void PartialWriter::write_changes(const Profile& profile, Writer& out) {
  if (!std::exchange(has_started_, true)) write_first_line(profile, out);
  JsonWriter json(out);
  json.open('{');
  json.field("durationNs", profile.recording.duration_ns);
  write_diagnostics(profile.diagnostics, json);
  write_coverage(profile.coverage, json);
  write_new_rows(
      "strings", profile.strings, strings_, [](const std::string& text) { return std::tie(text); },
      json);
  write_new_rows(
      "modules", profile.modules, modules_,
      [](const Module& module) {
        return std::tuple(module.name, module.path, module.build_id, module.debug_id,
                          kModuleKindNames[static_cast<size_t>(module.kind)], module.problem);
      },
      json);
  write_new_rows(
      "labels", profile.functions, functions_,
      [](const Function& label) { return std::tie(label.name); }, json);
  write_new_rows(
      "frames", profile.frames, frames_,
      [](const Frame& frame) {
        return std::tuple(frame.module, frame.function, static_cast<int>(frame.category),
                          static_cast<int64_t>(frame.address.value_or(ModuleOffset()).value));
      },
      json);
  write_new_rows(
      "stacks", profile.stacks, stacks_,
      [](const StackNode& node) { return std::tie(node.caller, node.frame); }, json);

  processes_.resize(profile.processes.size());
  json.key("processes").open('[');
  for (const ProcessId id : profile.processes.ids()) {
    const Process& process = profile.processes[id];
    WrittenProcess& written = processes_[id.index()];
    const size_t hash = hash_of(process.name, process.lifetime.end_ns, process.memory.size(),
                                process.peak_resident_bytes, process.arguments);
    if (std::exchange(written.hash, hash) == hash) continue;
    // An exec starts the curve again.
    const size_t from = written.memory > process.memory.size()
                            ? 0
                            : written.memory - std::min(written.memory, kUnsettledRows);
    written.memory = process.memory.size();
    json.object([&] {
      write_task(id.index(), process.pid, process, json);
      write_lineage(process, json);
      json.field("peakResidentBytes", process.peak_resident_bytes);
      json.field("memoryFrom", from);
      write_memory_points(std::span(process.memory).subspan(from), json);
    });
  }
  json.close(']');

  threads_.resize(profile.threads.size());
  json.key("threads").open('[');
  for (const ThreadId id : profile.threads.ids()) {
    const Thread& thread = profile.threads[id];
    WrittenThread& written = threads_[id.index()];
    const size_t hash =
        hash_of(thread.name, thread.lifetime.end_ns, thread.samples.size(), thread.spans.size(),
                thread.spans.empty() ? StackId() : thread.spans.back().stack, thread.markers.size(),
                thread.holders.size(), thread.faults.all);
    if (std::exchange(written.hash, hash) == hash) continue;
    const size_t from =
        std::min(written.spans - std::min(written.spans, kUnsettledRows), thread.spans.size());
    written.spans = thread.spans.size();
    json.object([&] {
      write_task(id.index(), thread.tid, thread, json);
      json.field("process", thread.process);
      json.field("faults", thread.faults.all);
      json.field("majorFaults", thread.faults.major);
      json.field("spansFrom", from);
      write_spans(std::span(thread.spans).subspan(from), json);
      write_new_rows(
          "samples", thread.samples, written.samples,
          [](const Sample& sample) {
            return std::tuple(sample.time_ns, sample.stack, sample.event, sample.period,
                              sample.cpu_ns, sample.cpu_delta_us);
          },
          json);
      write_new_rows(
          "markers", thread.markers, written.markers,
          [](const Marker& marker) {
            return std::tie(marker.name, marker.text, marker.start_ns, marker.end_ns);
          },
          json);
      write_new_rows(
          "holders", thread.holders, written.holders,
          [](const HolderSighting& sighting) {
            return std::tie(sighting.time_ns, sighting.holder);
          },
          json);
    });
  }
  json.close(']');
  if (profile.heap) json.key("heap").object([&] { write_heap_key(profile, json); });
  json.close('}');
  json.finish();
}

}  // namespace sonde
