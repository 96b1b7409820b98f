#include "base/text.h"
#include "store/archive_reader.h"
#include "store/partial_file.h"

namespace sonde {
namespace schema {
namespace {

// The counterpart of SegmentWriter. What a segment lacks stays as it was.
class SegmentReader : public ArchiveReader {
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
        if (rules & kNotNull) fail("a row of \"{}\" lacks its \"{}\"", key, name);
      };
      std::remove_cvref_t<decltype(*rows.begin())> row;
      describe(read, row);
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

}  // namespace
}  // namespace schema

namespace {

// It gave labels the address 0, and did not say which thread is a process's first.
void upgrade_from_version_1(Profile& profile) {
  for (Frame& frame : profile.frames) {
    if (frame.function) frame.address.reset();
  }
  for (Thread& thread : profile.threads) {
    thread.is_main = thread.tid == profile.processes[thread.process].pid;
  }
}

}  // namespace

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
    schema::SegmentReader reader(document.root(), profile);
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
