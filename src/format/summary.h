#pragma once

#include "format/text_page.h"
#include "model/profile.h"

namespace sonde {

// One screenful that says where the time went.
void add_summary(const Profile& profile, TextPage& page);

}  // namespace sonde
