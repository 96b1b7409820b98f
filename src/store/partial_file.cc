#include "store/partial_file.h"

#include <absl/hash/hash.h>

#include "base/text.h"
#include "model/segment.h"
#include "store/archive_reader.h"
#include "store/archive_writer.h"

namespace sonde {
namespace {

using Progress = PartialWriter::Progress;
using schema::Rules;

// Changes whenever a task has something new to write.
struct Hasher {
  static constexpr bool kReads = false;
  size_t hash = 0;

  void operator()(std::string_view /*key*/, const auto& value, Rules /*rules*/ = 0) {
    hash = absl::HashOf(hash, value);
  }
  void list(std::string_view /*key*/, auto& rows, Rules /*rules*/) {
    for (auto& row : rows) schema::describe(*this, row);
  }
  void table(std::string_view key, const auto& rows) { (*this)(key, rows.size()); }
  void samples(const Thread& thread) { table("", thread.samples); }
  void markers(const Thread& thread) { table("", thread.markers); }
  void memory(auto& rows) {
    table("", rows);
    for (size_t i = sealed_row_count(rows.size()); i < rows.size(); ++i) {
      schema::describe(*this, rows[i]);
    }
  }
  void spans(std::vector<StateSpan>& rows) { memory(rows); }
};

// Writes only the tasks that have changed, and only the new rows of each table.
class SegmentWriter : public schema::ArchiveWriter {
 public:
  SegmentWriter(JsonWriter& json, Progress& progress, std::span<std::vector<Progress>> tasks = {})
      : ArchiveWriter(json, 0), progress_(progress), tasks_(tasks) {}

  // A row is an array of its fields. Most segments add few rows to many tables.
  void table(std::string_view key, const auto& rows) {
    const size_t first = std::exchange(next_row_count(), rows.size());
    if (first == rows.size()) return;
    const auto write = [&](std::string_view, const auto& value, Rules = 0) {
      schema::write_value(value, json_);
    };
    json_.key(key).array([&] {
      for (auto row = rows.begin() + first; row != rows.end(); ++row) {
        json_.array([&] { schema::describe(write, schema::for_describing(*row)); });
      }
    });
  }
  void samples(const Thread& thread) { table("samples", thread.samples); }
  void markers(const Thread& thread) { table("markers", thread.markers); }

  void spans(std::span<const StateSpan> rows) {
    const size_t first =
        std::min(std::exchange(next_row_count(), sealed_row_count(rows.size())), rows.size());
    json_.field("spansFrom", first);
    span_columns(rows.subspan(first));
  }
  void memory(std::span<const MemoryPoint> points) {
    const auto time_before = [&](size_t end) {
      return end == 0 || end > points.size() ? -1 : points[end - 1].time_ns;
    };
    const size_t sealed_count = sealed_row_count(points.size());
    size_t first = std::exchange(next_row_count(), sealed_count);
    // An exec starts the curve again.
    if (std::exchange(progress_.last_sealed_point_ns, time_before(sealed_count)) !=
        time_before(first)) {
      first = 0;
    }
    json_.field("memoryFrom", first);
    columns(points.subspan(first));
  }

  void changed(std::string_view key, auto& tasks, auto describe_task) {
    std::vector<Progress>& written = tasks_[task_table_count_++];
    written.resize(tasks.size());
    json_.key(key).array([&] {
      for (const auto id : tasks.ids()) {
        Hasher hasher;
        describe_task(hasher, tasks[id]);
        if (std::exchange(written[id.index()].hash, hasher.hash) == hasher.hash) continue;
        json_.object([&] {
          json_.field("index", id);
          SegmentWriter part(json_, written[id.index()]);
          describe_task(part, tasks[id]);
        });
      }
    });
  }

 private:
  size_t& next_row_count() { return progress_.row_counts.at(table_count_++); }

  Progress& progress_;
  std::span<std::vector<Progress>> tasks_;
  size_t table_count_ = 0;
  size_t task_table_count_ = 0;
};

// The counterpart of SegmentWriter. What a segment lacks stays as it was.
class SegmentReader : public schema::ArchiveReader {
 public:
  SegmentReader(JsonValue line, const Profile& profile)
      : ArchiveReader(line, profile, Layout::kSegment) {}

  template <class Rows>
  void table(std::string_view key, Rows& rows) {
    for (const JsonValue& item : object_[key].items()) {
      const std::vector<JsonValue> fields = item.items();
      size_t count = 0;
      // The rows of earlier files end sooner.
      const auto read = [&](std::string_view name, auto& value, Rules rules = 0) {
        if (count < fields.size()) return read_value(fields[count++], name, value, rules);
        if (rules & schema::kNotNull) fail("a row of \"{}\" lacks its \"{}\"", key, name);
      };
      std::remove_cvref_t<decltype(*rows.begin())> row;
      schema::describe(read, row);
      if constexpr (requires { rows.add(row); }) {
        rows.add(std::move(row));
      } else {
        rows.push_back(std::move(row));
      }
    }
  }
  void samples(Thread& thread) { table("samples", thread.samples); }
  void markers(Thread& thread) { table("markers", thread.markers); }

  void spans(std::vector<StateSpan>& rows) {
    drop_rows_from("spansFrom", rows);
    span_columns(rows);
  }
  void memory(std::vector<MemoryPoint>& points) {
    drop_rows_from("memoryFrom", points);
    std::vector<MemoryPoint> fresh;
    columns(fresh);
    points.insert(points.end(), fresh.begin(), fresh.end());
  }

  template <class TaskId, class Task>
  void changed(std::string_view key, Table<TaskId, Task>& tasks, auto describe_task) {
    const std::vector<JsonValue> entries = object_[key].items();
    const auto index_of = [&](JsonValue entry) {
      return checked_index(entry["index"].integer(), tasks.size() + 1, "task");
    };
    // A thread can refer to one that comes after it.
    for (const JsonValue& entry : entries) {
      if (index_of(entry) == tasks.size()) tasks.add({});
    }
    for (const JsonValue& entry : entries) {
      inside(entry, [&] { describe_task(*this, tasks[TaskId(index_of(entry))]); });
    }
  }

 private:
  void drop_rows_from(std::string_view key, auto& rows) {
    rows.resize(checked_index(object_[key].integer(), rows.size() + 1, "row"));
  }
};

// Version 1 gave labels the address 0, and did not say which thread is a process's first.
void upgrade_from_version_1(Profile& profile) {
  for (Frame& frame : profile.frames) {
    if (frame.function) frame.address.reset();
  }
  for (Thread& thread : profile.threads) {
    thread.is_main = thread.tid == profile.processes[thread.process].pid;
  }
}

}  // namespace

void PartialWriter::write_segment(const Profile& profile, Writer& out) {
  if (!std::exchange(has_started_, true)) {
    out.write(fmt::format("{}{}}}\n", kPartialFileStart, kPartialFormatVersion));
  }
  JsonWriter json(out);
  json.object([&] {
    json.key("strings").array([&] {
      for (; string_count_ < profile.strings.size(); ++string_count_) {
        json.array([&] { json.value(profile.strings[StringId(string_count_)]); });
      }
    });
    SegmentWriter writer(json, code_, tasks_);
    schema::describe_segment(writer, schema::for_describing(profile));
  });
  json.finish();
}

Profile read_segments(std::string_view text) {
  Profile profile;
  std::optional<int64_t> version;
  // A line without its end was being written.
  for_each_line(text.substr(0, text.rfind('\n') + 1), [&](std::string_view line) {
    const JsonDocument document{std::string(line)};
    if (!version) version = document.root()["sondePartial"].integer();
    if (version < 1 || version > kPartialFormatVersion) {
      fail("it has sonde's partial format {}, and this release reads up to {}; upgrade sonde",
           *version, kPartialFormatVersion);
    }
    for (const JsonValue& row : document.root()["strings"].items()) {
      for (const JsonValue& item : row.items()) {
        schema::add_string_row(std::string(item.text()), profile.strings);
      }
    }
    SegmentReader reader(document.root(), profile);
    schema::describe_segment(reader, profile);
  });
  if (profile.recording.duration_ns == 0 && profile.threads.empty()) {
    fail("it was cut off before anything was saved");
  }
  schema::check_consistency(profile);
  if (version == 1) upgrade_from_version_1(profile);
  for (const Frame& frame : profile.frames) {
    if (!frame.function && !frame.address) fail("a frame has neither a name nor an address");
  }
  return profile;
}

Profile read_partial_file(std::string_view text) {
  Profile profile = read_segments(text);
  const int64_t end_ns = profile.recording.duration_ns;
  for (Thread& thread : profile.threads) {
    if (thread.spans.empty() || thread.spans.back().state == RunState::kEnded) continue;
    thread.spans.push_back(
        {.start_ns = std::max(thread.spans.back().start_ns, end_ns), .state = RunState::kEnded});
  }
  profile.diagnostics.note(
      fmt::format("This recording was not finished: it is what had been saved after {:.1f} s.{}",
                  static_cast<double>(end_ns) / kNsPerSecond,
                  profile.heap ? " What was live then counts as live at exit." : ""),
      BlindSpot::kUnfinished);
  return profile;
}

}  // namespace sonde
