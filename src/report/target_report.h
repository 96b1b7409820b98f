#pragma once

#include "analysis/wait_targets.h"
#include "base/json_writer.h"
#include "report/text_page.h"

// Waits by what they were on.

namespace sonde {

// The end of a path says most.
std::string shorten_target(std::string_view name, size_t width);

void add_targets(const Profile& profile, const std::vector<TargetTotal>& totals, size_t most_rows,
                 TextPage& page);
// The key "targets".
void write_targets_json(const Profile& profile, std::span<const TargetTotal> totals,
                        JsonWriter& json);

}  // namespace sonde
