#pragma once

#include "format/text_page.h"
#include "model/profile.h"

namespace sonde {

// The WAITING section of the summary: where threads waited, and who kept them waiting for locks.
// Adds nothing if they hardly did.
void add_wait_summary(const Profile& profile, TextPage& page);

}  // namespace sonde
