#include "store/sonde_key.h"

#include "store/archive_reader.h"
#include "store/archive_writer.h"

namespace sonde {
namespace {

void write_code_extras(const Profile& profile, JsonWriter& json) {
  json.field("stringCount", profile.strings.size());
  json.key("unnamedFuncs").array([&] {
    for (const FunctionId id : profile.functions.ids()) {
      if (!profile.functions[id].is_named) json.value(id);
    }
  });
  json.key("framesInOtherFiles").array([&] {
    for (const FrameId id : profile.frames.ids()) {
      const Frame& frame = profile.frames[id];
      if (!is_in_other_file(profile, frame)) continue;
      json.array([&] {
        json.value(id);
        json.value(frame.file);
        json.value(frame.line);
      });
    }
  });
}

void read_code_extras(JsonValue key, Profile& profile) {
  for (const int64_t index : key["unnamedFuncs"].integers()) {
    profile.functions[FunctionId(checked_index(index, profile.functions.size(), "func"))].is_named =
        false;
  }
  for (const JsonValue& entry : key["framesInOtherFiles"].items()) {
    const std::vector<int64_t> fields = entry.integers();
    if (fields.size() != 3) fail("an entry of \"framesInOtherFiles\" is malformed");
    Frame& frame =
        profile.frames[FrameId(checked_index(fields[0], profile.frames.size(), "frame"))];
    frame.file = fields[1] < 0 ? StringId()
                               : StringId(checked_index(fields[1], profile.strings.size(), "file"));
    frame.line = fields[2];
  }
}

// The viewer's part lists a process with its first thread, which may not be the model's order.
void restore_process_order(JsonValue key, Profile& profile) {
  const Table<ProcessId, Process> listed = profile.processes;
  schema::ArchiveReader reader(key, profile, schema::ArchiveReader::Layout::kSondeKey);
  reader.each("threads", profile.threads, [&](const Thread& thread) {
    ProcessId process;
    reader("process", process, schema::kNotNull);
    profile.processes[process] = listed[thread.process];
  });
}

void read_samples(JsonValue entry, const std::vector<bool>& timeline_events,
                  const ViewerSamples& viewer, const Profile& profile, Thread& thread) {
  schema::ColumnReader<Sample> columns(entry, profile);
  const auto check = [&](bool fits) {
    if (!fits) fail("the samples of thread {} do not match their events", thread.tid);
  };
  std::optional<Sample> next_in_timeline = viewer.next_in_timeline();
  for (size_t marker_count = 0; next_in_timeline || marker_count < viewer.in_markers.size();) {
    check(columns.rows_left() != 0);
    Sample sample = columns.next();
    const bool is_in_timeline = timeline_events[sample.event.index()];
    check(is_in_timeline ? next_in_timeline.has_value() : marker_count < viewer.in_markers.size());
    const Sample shown = is_in_timeline
                             ? *std::exchange(next_in_timeline, viewer.next_in_timeline())
                             : viewer.in_markers[marker_count++];
    sample.time_ns = shown.time_ns;
    sample.stack = shown.stack;
    sample.cpu_delta_us = shown.cpu_delta_us;
    sample.count = std::max<uint32_t>(sample.count, 1);
    thread.samples.push_back(sample);
  }
  check(columns.rows_left().value_or(0) == 0);
}

// Each long table is saved by columns.
class KeyWriter : public schema::ArchiveWriter {
 public:
  explicit KeyWriter(JsonWriter& json) : ArchiveWriter(json, schema::kInViewer) {}

  void table(std::string_view key, const auto& rows) {
    object(key, [&] { columns(rows); });
  }
  void samples(const Thread& thread) { columns(thread.samples); }
  void markers(const Thread& /*thread*/) {}  // the viewer's table has all of them
  void spans(std::span<const StateSpan> rows) {
    object("spans", [&] { span_columns(rows); });
  }
  void memory(std::span<const MemoryPoint> points) { columns(points); }
};

class KeyReader : public schema::ArchiveReader {
 public:
  KeyReader(JsonValue key, const Profile& profile, const ViewerSampleSource& viewer_samples)
      : ArchiveReader(key, profile, Layout::kSondeKey), viewer_samples_(viewer_samples) {
    for (const JsonValue& event : key["events"].items()) {
      timeline_events_.push_back(event["inTimeline"].is_true());
    }
  }

  void table(std::string_view key, auto& rows) {
    object(key, [&] { columns(rows); });
  }
  void samples(Thread& thread) {
    read_samples(object_, timeline_events_, viewer_samples_(ThreadId(thread_count_++)), profile_,
                 thread);
  }
  void markers(Thread& /*thread*/) {}
  void spans(std::vector<StateSpan>& rows) {
    object("spans", [&] { span_columns(rows); });
  }
  void memory(std::vector<MemoryPoint>& points) { columns(points); }

 private:
  const ViewerSampleSource& viewer_samples_;
  std::vector<bool> timeline_events_;
  size_t thread_count_ = 0;
};

// A reader of version 1 would take folded spans for single ones. One of version 2 would take sums
// for samples, and a figure that a heap lacks for 0.
int least_version_for(const Profile& profile) {
  const auto is_newer_sum = [](const SampledEvent& event) {
    return event.sum != SampledEvent::Sum::kNone &&
           (event.sum != SampledEvent::Sum::kSamples || event.name != kFoldedEventName);
  };
  if (std::ranges::any_of(profile.events, is_newer_sum) ||
      (profile.heap && profile.heap->lacking.any())) {
    return kSondeFormatVersion;
  }
  return profile.has_folded_spans() ? 2 : 1;
}

}  // namespace

void write_sonde_key(const Profile& profile, const std::vector<bool>& timeline_events,
                     JsonWriter& json) {
  KeyWriter writer(json);
  writer.object("sonde", [&] {
    json.field("version", least_version_for(profile));
    json.key("events").objects(profile.events.ids(), [&](EventId id) {
      schema::describe(writer, schema::for_describing(profile.events[id]));
      json.field("inTimeline", bool(timeline_events[id.index()]));
    });
    write_code_extras(profile, json);
    schema::describe_sonde_key(writer, schema::for_describing(profile));
  });
}

void read_sonde_key(JsonValue key, const ViewerSampleSource& viewer_samples, Profile& profile) {
  KeyReader reader(key, profile, viewer_samples);
  reader.list("events", profile.events);
  read_code_extras(key, profile);
  restore_process_order(key, profile);
  schema::describe_sonde_key(reader, profile);
  schema::check_consistency(profile);
}

}  // namespace sonde
