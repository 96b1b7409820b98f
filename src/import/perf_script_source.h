#pragma once

#include "base/input_file.h"
#include "event/event.h"
#include "model/profile.h"

namespace sonde {

// Streams the text of `perf script` into `sink`, which must be filling `profile`: the frames have
// names already, so their stacks go there directly.
void read_perf_script(InputFile& input, EventSink& sink, Profile& profile);

}  // namespace sonde
