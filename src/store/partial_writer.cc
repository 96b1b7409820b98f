#include <absl/hash/hash.h>

#include "model/segment.h"
#include "store/archive_writer.h"
#include "store/partial_file.h"

namespace sonde {
namespace schema {
namespace {

using Progress = PartialWriter::Progress;

// Changes whenever a task has something new to write.
struct Hasher {
  static constexpr bool kReads = false;
  size_t hash = 0;

  void operator()(std::string_view /*key*/, const auto& value, Rules /*rules*/ = 0) {
    hash = absl::HashOf(hash, value);
  }
  void list(std::string_view /*key*/, auto& rows, Rules /*rules*/) {
    for (auto& row : rows) describe(*this, row);
  }
  void table(std::string_view key, const auto& rows) { (*this)(key, rows.size()); }
  void samples(const Thread& thread) { table("", thread.samples); }
  void markers(const Thread& thread) { table("", thread.markers); }
  void memory(auto& rows) {
    table("", rows);
    for (size_t i = sealed_row_count(rows.size()); i < rows.size(); ++i) describe(*this, rows[i]);
  }
  void spans(std::vector<StateSpan>& rows) { memory(rows); }
};

// Writes only the tasks that have changed, and only the new rows of each table.
class SegmentWriter : public ArchiveWriter {
 public:
  SegmentWriter(JsonWriter& json, Progress& progress, std::span<std::vector<Progress>> tasks = {})
      : ArchiveWriter(json, 0), progress_(progress), tasks_(tasks) {}

  // A row is an array of its fields. Most segments add few rows to many tables.
  void table(std::string_view key, const auto& rows) {
    const size_t first = std::exchange(next_row_count(), rows.size());
    if (first == rows.size()) return;
    const auto write = [&](std::string_view, const auto& value, Rules = 0) {
      write_value(value, json_);
    };
    json_.key(key).array([&] {
      for (auto row = rows.begin() + first; row != rows.end(); ++row) {
        json_.array([&] { describe(write, for_describing(*row)); });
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

}  // namespace
}  // namespace schema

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
    schema::SegmentWriter writer(json, code_, tasks_);
    schema::describe_segment(writer, schema::for_describing(profile));
  });
  json.finish();
}

}  // namespace sonde
