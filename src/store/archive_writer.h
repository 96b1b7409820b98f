#pragma once

#include <algorithm>
#include <span>

#include "base/hash_map.h"
#include "base/json_writer.h"
#include "store/histogram_runs.h"
#include "store/schema.h"

namespace sonde::schema {

// One description serves for writing and for reading, so it takes its row by a plain reference. It
// changes the row only for an archive that reads.
template <class Row>
Row& for_describing(const Row& row) {
  return const_cast<Row&>(row);
}

template <class Value>
void write_value(const Value& value, JsonWriter& json) {
  if constexpr (std::is_same_v<Value, Category>) {
    json.value(static_cast<int>(value));
  } else if constexpr (std::is_enum_v<Value>) {
    json.value(names_of(value)[static_cast<size_t>(value)]);
  } else if constexpr (std::is_same_v<Value, ModuleOffset>) {
    json.value(value.value);
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    json.values(value, std::identity());
  } else if constexpr (std::is_same_v<Value, std::vector<int64_t>>) {
    write_histogram(value, json);
  } else if constexpr (requires { value.has_value(); }) {
    value ? write_value(*value, json) : json.value(nullptr);
  } else {
    json.value(value);
  }
}

// Writes what a description has as the fields of a JSON object. Each kind of file derives from it,
// and says how it holds the long tables: `table`, `samples`, `markers`, `spans` and `memory`.
class ArchiveWriter {
 public:
  static constexpr bool kReads = false;

  // Fields with the rule `skipped` are left out.
  ArchiveWriter(JsonWriter& json, Rules skipped) : json_(json), skipped_(skipped) {}

  template <class Value>
  void operator()(std::string_view key, const Value& value, Rules rules = 0) {
    if ((rules & skipped_) || ((rules & kSparse) && value == Value{})) return;
    write_value(value, json_.key(key));
  }
  void object(std::string_view key, auto describe_fields) {
    json_.key(key).object(describe_fields);
  }
  // It is left out if there is none.
  void object(std::string_view key, auto& maybe, auto describe_fields) {
    if (maybe) object(key, [&] { describe_fields(*maybe); });
  }
  // An object for each row of a table that the reader already has.
  void each(std::string_view key, auto& rows, auto describe_row, Rules /*rules*/ = 0) {
    json_.key(key).objects(rows, [&](const auto& row) { describe_row(for_describing(row)); });
  }
  void list(std::string_view key, auto& rows, Rules rules = 0) {
    if ((rules & kSparse) && rows.empty()) return;
    each(key, rows, [&](auto& row) { describe(*this, row); });
  }
  // An array for each field of the rows, in the present object.
  template <class Rows>
  void columns(const Rows& rows);
  void notes(const Diagnostics& diagnostics) {
    std::vector<std::string> texts;
    std::vector<BlindSpotRow> spots;
    for (const auto& [text, kind, program] : diagnostics.notes()) {
      if (kind != BlindSpot::kNone) spots.push_back({texts.size(), kind, program});
      texts.push_back(text);
    }
    (*this)("notes", texts);
    list("blindSpots", spots);
  }

 protected:
  void span_columns(std::span<const StateSpan> spans) {
    std::vector<StateSpan> shapes;
    HashMap<StateSpan, uint32_t> shape_indexes;
    std::vector<SpanRow> rows;
    rows.reserve(spans.size());
    for (StateSpan shape : spans) {
      SpanRow& row = rows.emplace_back();
      row.start_ns = std::exchange(shape.start_ns, 0);
      row.folded_count = std::exchange(shape.folded_count, 0);
      const auto [entry, is_new] = shape_indexes.try_emplace(shape, shapes.size());
      if (is_new) shapes.push_back(shape);
      row.shape = entry->second;
    }
    columns(rows);
    list("shapes", shapes);
  }

  JsonWriter& json_;

 private:
  Rules skipped_;
};

template <class Rows>
void ArchiveWriter::columns(const Rows& rows) {
  using Row = std::remove_cvref_t<decltype(*rows.begin())>;
  Row defaults;
  size_t column_count = 0;
  const auto write_column = [&]<class Value>(std::string_view key, const Value& usual,
                                             Rules rules = 0) {
    const auto value_in = [column = column_count++](const Row& row) {
      Value found{};
      size_t at = 0;
      const auto pick = [&]<class Other>(std::string_view, const Other& value, Rules = 0) {
        if constexpr (std::is_same_v<Other, Value>) found = at == column ? value : found;
        ++at;
      };
      describe(pick, for_describing(row));
      return found;
    };
    const auto are_all = [&](Value value) {
      return std::ranges::all_of(rows, [&](const Row& row) { return value_in(row) == value; });
    };
    if ((rules & skipped_) || ((rules & kSparse) && are_all(usual))) return;
    if ((rules & kUniform) && !rows.empty() && are_all(value_in(*rows.begin()))) {
      return json_.field(key, value_in(*rows.begin()));
    }
    [[maybe_unused]] Value previous{};
    json_.key(key).values(rows, [&](const Row& row) {
      const Value value = value_in(row);
      if constexpr (std::is_same_v<Value, int64_t>) {
        if (rules & kInOrder) return value - std::exchange(previous, value);
      }
      return value;
    });
  };
  describe(write_column, defaults);
}

}  // namespace sonde::schema
