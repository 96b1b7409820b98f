#pragma once

#include "format/text_page.h"
#include "model/profile.h"

namespace sonde {

// Whether, on average, less than half a CPU was in use.
bool is_mostly_waiting(const Profile& profile);

// One screenful that says where the time went.
void add_summary(const Profile& profile, TextPage& page);

}  // namespace sonde
