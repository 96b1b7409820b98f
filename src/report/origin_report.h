#pragma once

#include "analysis/selection.h"
#include "base/json_writer.h"
#include "report/text_page.h"

// Each origin's part of a merged profile.

namespace sonde {

// Lists the heaviest origins, and the lightest to show the spread. Only for a merged profile.
void add_origins(const Profile& profile, const Selection& selection, size_t most_rows,
                 TextPage& page);

// The key "origins", which is an empty list unless the profile is merged.
void write_origins_json(const Profile& profile, const Selection& selection, JsonWriter& json);

}  // namespace sonde
