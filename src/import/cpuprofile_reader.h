#pragma once

#include "base/json_reader.h"
#include "model/profile.h"

// The profiles of V8's sampler, as Node.js and Chrome save them.

namespace sonde {

bool is_cpuprofile(JsonValue root);
Profile read_cpuprofile(JsonValue root);

}  // namespace sonde
