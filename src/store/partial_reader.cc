#include "base/note_phrases.h"
#include "base/text.h"
#include "store/firefox_format.h"
#include "store/heap_key.h"
#include "store/json_columns.h"
#include "store/partial_file.h"
#include "store/process_key.h"
#include "store/schedule_key.h"
#include "store/sonde_key.h"

namespace sonde {
namespace {

int64_t checked_time_ns(int64_t time_ns) {
  if (time_ns < 0 || time_ns > kLatestNs) fail("it has the time {} ns", time_ns);
  return time_ns;
}

template <size_t kCount, class Visit>
void for_each_row(JsonValue rows, Visit visit) {
  for (const JsonValue& row : rows.items()) {
    const std::vector<int64_t> fields = row.integers();
    if (fields.size() != kCount) fail("a row has {} fields, not {}", fields.size(), kCount);
    visit(fields);
  }
}

// Adds the row if it is the next one.
template <class RowId, class Task>
Task& read_task(JsonValue entry, Table<RowId, Task>& tasks) {
  const size_t index = checked_index(entry["index"].integer(), tasks.size() + 1, "task");
  Task& task = tasks[index == tasks.size() ? tasks.add({}) : RowId(index)];
  task.name = entry["name"].text();
  task.lifetime = {checked_time_ns(entry["startNs"].integer())};
  if (entry["endNs"]) task.lifetime.end_ns = checked_time_ns(entry["endNs"].integer());
  return task;
}

template <class Row>
void replace_rows_from(JsonValue from, std::vector<Row> fresh, int64_t Row::*time_ns,
                       std::vector<Row>& rows) {
  rows.resize(checked_index(from.integer(), rows.size() + 1, "row"));
  for (Row& row : fresh) {
    if (!rows.empty()) row.*time_ns = std::max(row.*time_ns, rows.back().*time_ns);
    rows.push_back(row);
  }
}

class PartialReader {
 public:
  explicit PartialReader(JsonValue first) {
    if (const int64_t version = first["sondePartial"].integer(); version != 1) {
      fail("it has sonde's partial format {}, and this release reads 1; upgrade sonde", version);
    }
    Recording& recording = profile_.recording;
    read_recording(first, recording);
    recording.name = first["name"].text();
    recording.arch_name = first["arch"].text();
    recording.system = first["system"].text();
    recording.start_unix_ms = first["startUnixMs"].integer();
    for (const JsonValue& event : first["events"].items()) profile_.events.add(read_event(event));
  }

  void read_changes(JsonValue line) {
    profile_.recording.duration_ns = checked_time_ns(line["durationNs"].integer());
    profile_.diagnostics = read_diagnostics(line);
    profile_.coverage = read_coverage(line);
    read_code(line);
    for (const JsonValue& entry : line["processes"].items()) {
      Process& process = read_task(entry, profile_.processes);
      process.pid = static_cast<int32_t>(entry["id"].integer());
      if (entry["program"]) read_lineage(entry, ProcessId(entry["index"].integer()), profile_);
      process.peak_resident_bytes = entry["peakResidentBytes"].optional_integer();
      replace_rows_from(entry["memoryFrom"], read_memory_points(entry), &MemoryPoint::time_ns,
                        process.memory);
    }
    // A thread can refer to one that comes after it.
    const std::vector<JsonValue> threads = line["threads"].items();
    for (const JsonValue& entry : threads) read_task(entry, profile_.threads);
    for (const JsonValue& entry : threads) read_thread(entry, read_task(entry, profile_.threads));
    if (line["heap"]) read_heap_key(line["heap"], profile_);
  }

  Profile finish() {
    for (Thread& thread : profile_.threads) {
      if (thread.spans.empty() || thread.spans.back().state == RunState::kEnded) continue;
      thread.spans.push_back(
          {.start_ns = std::max(thread.spans.back().start_ns, profile_.recording.duration_ns),
           .state = RunState::kEnded});
    }
    profile_.diagnostics.note(
        fmt::format("{}: it is what had been saved after {:.1f} s.{}", phrase::kUnfinished,
                    static_cast<double>(profile_.recording.duration_ns) / kNsPerSecond,
                    profile_.heap ? " What was live then counts as live at exit." : ""));
    return std::move(profile_);
  }

 private:
  StringId string(int64_t index) const { return optional_row(index, strings_, "string"); }

  void read_code(JsonValue line) {
    for (const JsonValue& row : line["strings"].items()) {
      for (const JsonValue& text : row.items()) {
        strings_.push_back(profile_.strings.intern(text.text()));
      }
    }
    for (const JsonValue& row : line["modules"].items()) {
      const std::vector<JsonValue> fields = row.items();
      if (fields.size() != 6) fail("a module is malformed");
      const auto text = [&](size_t index) { return std::string(fields[index].text()); };
      profile_.modules.add({text(0), text(1), text(2), text(3),
                            enum_named<ModuleKind>(fields[4], kModuleKindNames), text(5)});
    }
    for_each_row<1>(line["labels"], [&](const auto& fields) {
      profile_.functions.add({strings_[checked_index(fields[0], strings_.size(), "string")]});
    });
    for_each_row<4>(line["frames"], [&](const auto& fields) {
      Frame frame{.module = optional_id(fields[0], profile_.modules, "module"),
                  .function = optional_id(fields[1], profile_.functions, "label"),
                  .category = static_cast<Category>(
                      checked_index(fields[2], kCategoryStyles.size(), "category"))};
      if (!frame.function) frame.address = {static_cast<uint64_t>(fields[3])};
      profile_.frames.add(frame);
    });
    for_each_row<2>(line["stacks"], [&](const auto& fields) {
      profile_.stacks.add({optional_id(fields[0], profile_.stacks, "stack"),
                           FrameId(checked_index(fields[1], profile_.frames.size(), "frame"))});
    });
  }

  void read_thread(JsonValue entry, Thread& thread) {
    thread.tid = static_cast<int32_t>(entry["id"].integer());
    thread.process =
        ProcessId(checked_index(entry["process"].integer(), profile_.processes.size(), "process"));
    thread.is_main = thread.tid == profile_.processes[thread.process].pid;
    thread.faults = {entry["faults"].integer(), entry["majorFaults"].integer()};
    replace_rows_from(entry["spansFrom"], read_spans(entry, profile_), &StateSpan::start_ns,
                      thread.spans);
    for_each_row<6>(entry["samples"], [&](const auto& fields) {
      Sample sample;
      sample.time_ns = checked_time_ns(fields[0]);
      sample.stack = optional_id(fields[1], profile_.stacks, "stack");
      sample.event = EventId(checked_index(fields[2], profile_.events.size(), "event"));
      sample.period = fields[3];
      sample.cpu_ns = fields[4];
      sample.cpu_delta_us = fields[5];
      thread.samples.push_back(sample);
    });
    for_each_row<4>(entry["markers"], [&](const auto& fields) {
      Marker& marker = thread.markers.emplace_back(
          Marker{strings_[checked_index(fields[0], strings_.size(), "string")], string(fields[1]),
                 checked_time_ns(fields[2])});
      if (fields[3] != -1) marker.end_ns = checked_time_ns(fields[3]);
    });
    for_each_row<2>(entry["holders"], [&](const auto& fields) {
      const int64_t last_ns = thread.holders.empty() ? 0 : thread.holders.back().time_ns;
      thread.holders.push_back(
          {std::max(checked_time_ns(fields[0]), last_ns),
           ThreadId(checked_index(fields[1], profile_.threads.size(), "thread"))});
    });
  }

  Profile profile_;
  std::vector<StringId> strings_;
};

}  // namespace

Profile read_partial_file(std::string_view text) {
  // A line without its end was being written.
  text = text.substr(0, text.rfind('\n') + 1);
  if (text.empty()) fail("it was cut off before anything was saved");
  PartialReader reader(JsonDocument(std::string(take_until(text, '\n'))).root());
  for_each_line(text, [&](std::string_view line) {
    reader.read_changes(JsonDocument(std::string(line)).root());
  });
  return reader.finish();
}

}  // namespace sonde
