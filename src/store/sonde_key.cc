#include "store/sonde_key.h"

#include <algorithm>

#include "base/error.h"
#include "store/firefox_format.h"
#include "store/heap_key.h"
#include "store/json_columns.h"
#include "store/process_key.h"
#include "store/schedule_key.h"

namespace sonde {
namespace {

// One number stands for a column in which all are equal.
template <class Project>
void write_sample_column(std::string_view name, const Samples& samples, Project project,
                         JsonWriter& json) {
  const auto is_like_first = [&](const Sample& sample) {
    return project(sample) == project(samples[0]);
  };
  if (!samples.empty() && std::ranges::all_of(samples, is_like_first)) {
    json.field(name, project(samples[0]));
  } else {
    json.key(name).values(samples, project);
  }
}

std::vector<int64_t> read_sample_column(JsonValue thread, std::string_view name, size_t length) {
  const JsonValue column = thread[name];
  if (column.is_number()) return std::vector<int64_t>(length, column.integer());
  return read_column(thread, name, length);
}

void merge_samples(JsonValue extras, const std::vector<bool>& timeline_events,
                   const std::vector<Sample>& from_markers, Thread& thread) {
  const Samples from_timeline = std::exchange(thread.samples, {});
  const size_t count = from_timeline.size() + from_markers.size();
  const std::vector<int64_t> events = read_sample_column(extras, "event", count);
  const std::vector<int64_t> periods = read_sample_column(extras, "period", count);
  const std::vector<int64_t> cpu_ns = read_sample_column(extras, "cpuNs", count);
  const std::vector<int64_t> counts =
      extras["count"] ? read_sample_column(extras, "count", count) : std::vector<int64_t>();
  for (size_t i = 0, timeline_index = 0; i < count; ++i) {
    const size_t event = checked_index(events[i], timeline_events.size(), "event");
    const bool in_timeline = timeline_events[event];
    const size_t index = in_timeline ? timeline_index++ : i - timeline_index;
    if (index == (in_timeline ? from_timeline.size() : from_markers.size())) {
      fail("the samples of thread {} do not match their events", thread.tid);
    }
    Sample sample = in_timeline ? from_timeline[index] : from_markers[index];
    sample.event = EventId(event);
    sample.period = periods[i];
    sample.cpu_ns = cpu_ns[i];
    if (!counts.empty()) sample.count = std::clamp<int64_t>(counts[i], 1, UINT32_MAX);
    thread.samples.push_back(sample);
  }
}

void write_code_extras(const Profile& profile, JsonWriter& json) {
  json.field("stringCount", profile.strings.size());
  json.key("libs").objects(profile.modules, [&](const Module& module) {
    json.field("kind", kModuleKindNames[static_cast<size_t>(module.kind)]);
    json.field("problem", module.problem);
  });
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
  const std::vector<JsonValue> libs = items_for_each_row(key, "libs", profile.modules.size());
  for (const ModuleId id : profile.modules.ids()) {
    profile.modules[id].kind = enum_named<ModuleKind>(libs[id.index()]["kind"], kModuleKindNames);
    profile.modules[id].problem = libs[id.index()]["problem"].text();
  }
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

}  // namespace

void write_recording(const Recording& recording, JsonWriter& json) {
  json.field("sampler", recording.sampler);
  json.key("command").values(recording.command, std::identity());
  json.field("startClockNs", recording.start_clock_ns);
  json.field("kernelSampled", recording.kernel_sampled);
  json.field("lossIsKnown", recording.loss_is_known);
  json.field("imported", recording.is_imported);
  json.field("truncationIsKnown", recording.truncation_is_known);
  json.field("completedStacks", recording.completed_stacks);
  if (const std::optional<Outcome>& outcome = recording.outcome) {
    json.key("outcome").object([&] {
      json.field("exitCode", outcome->exit_code);
      json.field("signal", outcome->signal);
      json.field("userNs", outcome->user_ns);
      json.field("systemNs", outcome->system_ns);
      json.field("peakResidentBytes", outcome->peak_resident_bytes);
      json.field("peakResidentBoundBytes", outcome->peak_resident_bound_bytes);
    });
  }
}

void read_recording(JsonValue key, Recording& recording) {
  recording.sampler = key["sampler"].text();
  for (const JsonValue& argument : key["command"].items()) {
    recording.command.emplace_back(argument.text());
  }
  recording.start_clock_ns = key["startClockNs"].integer();
  if (const JsonValue sampled = key["kernelSampled"]) recording.kernel_sampled = sampled.is_true();
  recording.loss_is_known = key["lossIsKnown"].is_true();
  recording.is_imported = key["imported"].is_true();
  recording.truncation_is_known = key["truncationIsKnown"].is_true();
  recording.completed_stacks = key["completedStacks"].optional_integer().value_or(0);
  if (const JsonValue outcome = key["outcome"]) {
    recording.outcome = {static_cast<int>(outcome["exitCode"].integer()),
                         static_cast<int>(outcome["signal"].integer()),
                         outcome["userNs"].integer(),
                         outcome["systemNs"].integer(),
                         outcome["peakResidentBytes"].integer(),
                         outcome["peakResidentBoundBytes"].optional_integer().value_or(0)};
  }
}

void write_diagnostics(const Diagnostics& diagnostics, JsonWriter& json) {
  json.key("damage").object([&] {
    for (const DamageKind& kind : kDamageKinds) {
      json.field(kind.key, diagnostics[kind.damage]);
    }
  });
  json.key("notes").values(diagnostics.notes(), std::identity());
}

Diagnostics read_diagnostics(JsonValue key) {
  Diagnostics diagnostics;
  for (const DamageKind& kind : kDamageKinds) {
    diagnostics.count(kind.damage, key["damage"][kind.key].optional_integer().value_or(0));
  }
  for (const JsonValue& note : key["notes"].items()) {
    diagnostics.note(std::string(note.text()));
  }
  return diagnostics;
}

void write_event(const SampledEvent& event, JsonWriter& json) {
  json.field("name", event.name);
  json.field("cpuTime", kCpuTimeNames[static_cast<size_t>(event.cpu_time)]);
  json.field("intervalNs", event.interval_ns);
}

SampledEvent read_event(JsonValue event) {
  return {std::string(event["name"].text()),
          enum_named<SampledEvent::CpuTime>(event["cpuTime"], kCpuTimeNames),
          event["intervalNs"].integer()};
}

void write_sonde_key(const Profile& profile, const std::vector<bool>& timeline_events,
                     JsonWriter& json) {
  json.key("sonde").object([&] {
    json.field("version", kSondeFormatVersion);
    write_recording(profile.recording, json);
    write_diagnostics(profile.diagnostics, json);
    json.key("events").objects(profile.events.ids(), [&](EventId id) {
      write_event(profile.events[id], json);
      json.field("inTimeline", bool(timeline_events[id.index()]));
    });
    write_code_extras(profile, json);
    write_process_key(profile, json);
    json.key("schedule").object([&] { write_schedule_key(profile, json); });
    if (profile.heap) json.key("heap").object([&] { write_heap_key(profile, json); });
    json.key("threads").objects(profile.threads, [&](const Thread& thread) {
      json.field("process", thread.process);
      if (thread.is_cpu_track) json.field("cpu", thread.tid);
      const Samples& samples = thread.samples;
      write_sample_column(
          "event", samples, [](const Sample& sample) { return sample.event; }, json);
      write_sample_column(
          "period", samples, [](const Sample& sample) { return sample.period; }, json);
      write_sample_column(
          "cpuNs", samples, [](const Sample& sample) { return sample.cpu_ns; }, json);
      const auto count_of = [](const Sample& sample) { return sample.count; };
      if (std::ranges::any_of(samples, [](const Sample& sample) { return sample.count != 1; })) {
        write_sample_column("count", samples, count_of, json);
      }
    });
  });
}

void read_sonde_key(JsonValue key, const Table<ThreadId, std::vector<Sample>>& marker_samples,
                    Profile& profile) {
  read_recording(key, profile.recording);
  profile.diagnostics = read_diagnostics(key);
  read_code_extras(key, profile);

  std::vector<bool> timeline_events;
  profile.events = {};
  for (const JsonValue& event : key["events"].items()) {
    profile.events.add(read_event(event));
    timeline_events.push_back(event["inTimeline"].is_true());
  }

  const std::vector<JsonValue> threads = items_for_each_row(key, "threads", profile.threads.size());
  const Table<ProcessId, Process> processes = profile.processes;
  for (const ThreadId id : profile.threads.ids()) {
    Thread& thread = profile.threads[id];
    const JsonValue extras = threads[id.index()];
    const ProcessId process(
        checked_index(extras["process"].integer(), processes.size(), "process"));
    profile.processes[process] = processes[std::exchange(thread.process, process)];
    if (const std::optional<int64_t> cpu = extras["cpu"].optional_integer()) {
      thread.is_cpu_track = true;
      thread.tid = static_cast<int32_t>(*cpu);
    }
    merge_samples(extras, timeline_events, marker_samples[id], thread);
  }
  read_process_key(key, profile);
  read_schedule_key(key["schedule"], profile);
  if (key["heap"]) read_heap_key(key["heap"], profile);
}

}  // namespace sonde
