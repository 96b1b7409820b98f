#pragma once

#include "base/json_reader.h"
#include "model/profile.h"

namespace sonde {

bool is_speedscope_file(JsonValue root);

// Each of its profiles, sampled or evented, becomes a thread with a sum for each stack.
Profile read_speedscope(JsonValue root);

}  // namespace sonde
