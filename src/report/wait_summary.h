#pragma once

#include "analysis/lock_blame.h"
#include "report/text_page.h"

namespace sonde {

// Such as "slept", or "computed" for no wait.
std::string_view describe_activity(std::optional<WaitKind> wait);

// Such as "writer computed in flush > compress". `width` is for the functions.
std::string describe_holder(const Profile& profile, const LockBlame::Cause& cause, size_t width);
// A remark for each main holder, with its share, and one if much is not known.
TextRows explain_lock(const Profile& profile, const LockBlame& blame, size_t width);

// The WAITING section of the summary: where threads waited, and who kept them waiting for locks.
// Adds nothing if they hardly did. Returns whether it shows a lock.
bool add_wait_summary(const Profile& profile, bool with_waits_for_children, TextPage& page);

}  // namespace sonde
