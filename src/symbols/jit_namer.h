#pragma once

#include "model/code_files.h"
#include "symbols/frame_builder.h"

namespace sonde {

// Names the frames of generated code. Where an address was used again for other code, each sample
// gets what was there at its time. With `add_markers`, each compilation is marked in the timeline.
void name_generated_code(Profile& profile, const std::vector<GeneratedCode>& generated,
                         FrameBuilder& builder, bool add_markers);

}  // namespace sonde
