#pragma once

#include "base/json_reader.h"
#include "model/profile.h"

namespace sonde {

// Reads our own profiles exactly as they were written, and the samples of other processed Firefox
// profiles, such as samply's. Those may have frames that still need symbolicating. Throws if the
// JSON is no such profile.
Profile read_firefox_profile(JsonValue root);

// Whether sonde wrote it, and no viewer has saved it anew since.
bool is_own_profile(JsonValue root);

// Only the modules, which is all that a server needs.
Table<ModuleId, Module> read_firefox_modules(JsonValue root);

// Gives frames the symbols that `samply --unstable-presymbolicate` saved beside a profile.
void read_samply_sidecar(JsonValue root, Profile& profile);

}  // namespace sonde
