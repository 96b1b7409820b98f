#pragma once

#include <string_view>

#include "model/profile.h"

namespace sonde {

// Such as "lock" or "network or pipe".
std::string_view wait_kind_name(WaitKind kind);
// Such as "lock" or "network". These are in JSON and on the command line, and never change.
std::string_view wait_kind_key(WaitKind kind);
// Of every kind that a classified wait can have, in the order of WaitKind.
std::vector<std::string> wait_kind_keys();
// The name of the frame that ends the stack of such a wait.
std::string wait_label(WaitKind kind);

}  // namespace sonde
