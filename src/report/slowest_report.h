#pragma once

#include "analysis/slowest.h"
#include "base/json_writer.h"
#include "report/text_page.h"

// The slowest spans or turns, and their causes.

namespace sonde {

// Such as "rehash", "no CPU" or "lock in take_table". `width` is for each function or target.
std::string name_cause(const Profile& profile, const SpanCause& cause, size_t width = SIZE_MAX);

void add_slowest_text(const Profile& profile, const Slowest& slowest, size_t most_rows,
                      TextPage& page);
// For the summary. Adds nothing, and returns false, unless a few are far longer than the rest.
bool add_outliers(const Profile& profile, TextPage& page);
// The key "slowest".
void write_slowest_json(const Profile& profile, const Slowest& slowest, size_t most_rows,
                        JsonWriter& json);

}  // namespace sonde
