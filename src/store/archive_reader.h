#pragma once

#include "base/json_reader.h"
#include "store/firefox_format.h"
#include "store/histogram_runs.h"
#include "store/schema.h"

// Nothing in a file is trusted: each id, time and amount is checked as it is read.

namespace sonde::schema {

// The size of the table that such an id refers to, and what a message calls its rows.
template <class Row>
std::pair<size_t, const char*> table_of(const Profile& profile, Id<Row> /*any*/) {
  if constexpr (std::is_same_v<Row, StringTag>) return {profile.strings.size(), "string"};
  if constexpr (std::is_same_v<Row, Module>) return {profile.modules.size(), "module"};
  if constexpr (std::is_same_v<Row, Function>) return {profile.functions.size(), "function"};
  if constexpr (std::is_same_v<Row, Symbol>) return {profile.symbols.size(), "symbol"};
  if constexpr (std::is_same_v<Row, Frame>) return {profile.frames.size(), "frame"};
  if constexpr (std::is_same_v<Row, StackNode>) return {profile.stacks.size(), "stack"};
  if constexpr (std::is_same_v<Row, SampledEvent>) return {profile.events.size(), "event"};
  if constexpr (std::is_same_v<Row, Origin>) return {profile.origins.size(), "origin"};
  if constexpr (std::is_same_v<Row, Process>) return {profile.processes.size(), "process"};
  if constexpr (std::is_same_v<Row, Thread>) return {profile.threads.size(), "thread"};
}

// Null is -1.
template <class Value>
Value from_integer(int64_t number, std::string_view key, Rules rules, const Profile& profile) {
  if constexpr (std::is_integral_v<Value>) {
    if ((rules & (kTime | kInOrder)) && (number < 0 || number > kLatestNs)) {
      fail("it has the time {} ns", number);
    }
    return static_cast<Value>(rules & kNotNegative ? checked_count(number, key) : number);
  } else {
    if (number == -1 && !(rules & kNotNull)) return {};
    const auto [size, noun] = table_of(profile, Value());
    return Value(checked_index(number, size, noun));
  }
}

// Reads the rows of a table that is saved by columns, one at a time.
template <class Row>
class ColumnReader {
 public:
  ColumnReader(JsonValue table, const Profile& profile) : profile_(profile) {
    const auto open = [&](std::string_view key, const auto& /*value*/, Rules rules = 0) {
      Column& column = columns_.emplace_back();
      const JsonValue values = table[key];
      column.is_absent = (rules & kInViewer) || ((rules & (kNewer | kSparse)) && !values);
      if (column.is_absent) return;
      if ((rules & kUniform) && values.is_number()) return void(column.uniform = values.integer());
      column.numbers = values.numbers();
      if (length_) check_length(key, column.numbers.size(), *length_);
      length_ = column.numbers.size();
    };
    Row any;
    describe(open, any);
  }

  // None if each column is one number for all rows.
  std::optional<size_t> rows_left() const { return length_; }

  Row next() {
    Row row;
    Column* next_column = columns_.data();
    const auto read = [&]<class Value>(std::string_view key, Value& value, Rules rules = 0) {
      Column& column = *next_column++;
      if (column.is_absent) return;
      int64_t number = column.uniform ? *column.uniform : column.numbers.next_integer();
      if (rules & kInOrder) {
        if (number < 0 || number > kLatestNs) fail("its times go backwards, or too far");
        number = column.time_ns += number;
      }
      value = from_integer<Value>(number, key, rules, profile_);
    };
    describe(read, row);
    if (length_) --*length_;
    return row;
  }

 private:
  struct Column {
    bool is_absent = false;
    std::optional<int64_t> uniform;
    JsonNumbers numbers;
    int64_t time_ns = 0;
  };

  const Profile& profile_;
  std::vector<Column> columns_;
  std::optional<size_t> length_;
};

// The counterpart of ArchiveWriter.
class ArchiveReader {
 public:
  static constexpr bool kReads = true;

  // A segment has all fields, but only where they have changed.
  enum class Layout : bool { kSondeKey, kSegment };

  ArchiveReader(JsonValue object, const Profile& profile, Layout layout)
      : object_(object), profile_(profile), layout_(layout) {}

  void operator()(std::string_view key, auto& value, Rules rules = 0) {
    if (!is_absent(key, rules)) read_value(object_[key], key, value, rules);
  }
  void object(std::string_view key, auto describe_fields) {
    if (!is_absent(key, 0)) inside(object_[key], describe_fields);
  }
  void object(std::string_view key, auto& maybe, auto describe_fields) {
    if (object_[key]) inside(object_[key], [&] { describe_fields(maybe.emplace()); });
  }
  void each(std::string_view key, auto& rows, auto describe_row, Rules rules = 0) {
    if (is_absent(key, rules)) return;
    const std::vector<JsonValue> items = object_[key].items();
    check_length(key, items.size(), rows.size());
    auto item = items.begin();
    for (auto& row : rows) inside(*item++, [&] { describe_row(row); });
  }
  void list(std::string_view key, auto& rows, Rules rules = 0) {
    if (is_absent(key, rules)) return;
    rows = {};
    for (const JsonValue& item : object_[key].items()) {
      inside(item, [&] { describe(*this, rows.emplace_back()); });
    }
  }
  template <class Row>
  void columns(std::vector<Row>& rows) {
    ColumnReader<Row> reader(object_, profile_);
    rows.resize(reader.rows_left().value_or(0));
    for (Row& row : rows) row = reader.next();
  }
  void notes(Diagnostics& diagnostics);

 protected:
  bool is_absent(std::string_view key, Rules rules) const {
    if (layout_ == Layout::kSondeKey && (rules & kInViewer)) return true;
    return (layout_ == Layout::kSegment || (rules & (kNewer | kSparse))) &&
           object_[key].is_missing();
  }
  void inside(JsonValue object, auto describe_fields) {
    const JsonValue outer = std::exchange(object_, object);
    describe_fields();
    object_ = outer;
  }
  template <class Value>
  void read_value(JsonValue json, std::string_view key, Value& value, Rules rules);
  // Adds to `spans`.
  void span_columns(std::vector<StateSpan>& spans);

  JsonValue object_;
  const Profile& profile_;

 private:
  Layout layout_;
  HistogramReader histograms_;
};

template <class Value>
void ArchiveReader::read_value(JsonValue json, std::string_view key, Value& value, Rules rules) {
  if constexpr (std::is_same_v<Value, bool>) {
    value = json.is_true();
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = json.text();
  } else if constexpr (std::is_same_v<Value, Category>) {
    value =
        static_cast<Category>(checked_index(json.integer(), kCategoryStyles.size(), "category"));
  } else if constexpr (std::is_enum_v<Value>) {
    constexpr auto kNames = names_of(Value());
    const auto found = std::find(kNames.begin(), kNames.end(), json.text());
    if (found == kNames.end()) fail("it has the unknown value \"{}\"", json.text());
    value = static_cast<Value>(found - kNames.begin());
  } else if constexpr (std::is_same_v<Value, ModuleOffset>) {
    value.value = json.integer();
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    value.clear();
    for (const JsonValue& item : json.items()) value.emplace_back(item.text());
  } else if constexpr (std::is_same_v<Value, std::vector<int64_t>>) {
    value = histograms_.read(json);
  } else if constexpr (requires { value.has_value(); }) {
    json ? read_value(json, key, value.emplace(), rules) : value.reset();
  } else {
    const bool is_no_id = !json && !std::is_integral_v<Value>;
    value = from_integer<Value>(is_no_id ? -1 : json.integer(), key, rules, profile_);
  }
}

// Gives the string the next row, even if it equals an earlier one now that its bad bytes are gone.
void add_string_row(std::string text, StringTable& strings);

// Throws unless what the analyses take for granted holds between rows.
void check_consistency(const Profile& profile);

}  // namespace sonde::schema
