#pragma once

#include "base/json_reader.h"
#include "model/profile.h"

// Chrome's performance panel saves V8's samples in pieces, among the events of a trace.

namespace sonde {

bool is_chrome_trace(JsonValue root);
// Throws if it has no such pieces.
Profile read_chrome_trace(JsonValue root);

}  // namespace sonde
