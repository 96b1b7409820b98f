#pragma once

#include "base/json_writer.h"
#include "model/profile.h"

// What the files that write the Firefox Profiler's tables share. What is there only so that the
// viewer can draw it is worked out from the "sonde" key's exact figures, and is not read back.

namespace sonde {

// `write_columns` gets a function, which it calls as `column(name, value_of_row)`.
template <class Rows, class WriteColumns>
void write_table(std::string_view name, const Rows& rows, JsonWriter& json,
                 WriteColumns write_columns) {
  json.key(name).object([&] {
    json.field("length", rows.size());
    write_columns(
        [&](std::string_view column, auto project) { json.key(column).values(rows, project); });
  });
}

template <class Value>
auto same_in_each_row(Value value) {
  return [value](const auto&) { return value; };
}

// The fields of "shared": the strings, and the tables of functions, frames and stacks.
void write_firefox_code(const Profile& profile, JsonWriter& json);

// The file has these names after the profile's own strings.
StringId event_name_index(const Profile& profile, EventId event);
StringId state_name_index(const Profile& profile, RunState state);

int64_t timeline_interval_ns(const Profile& profile);

// What the file calls each process.
Table<ProcessId, std::string> make_unique_pids(const Profile& profile);

// The array "threads", with their samples and markers.
void write_firefox_threads(const Profile& profile, const Table<ProcessId, std::string>& pids,
                           const std::vector<bool>& timeline_events, JsonWriter& json);

}  // namespace sonde
