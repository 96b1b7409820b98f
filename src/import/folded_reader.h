#pragma once

#include "base/input_file.h"
#include "model/profile.h"

namespace sonde {

bool looks_like_folded(InputFile& input);

// Whether each line has two counts: before a change, and after it.
bool is_differential(std::string_view text);
enum class FoldedColumn : uint8_t { kLast, kBefore, kAfter };

// Lines of "outermost;...;innermost COUNT". Nothing tells a thread from a function there, so every
// name becomes a frame, and all stacks go to one thread. Throws for the first bad line.
Profile read_folded(std::string_view text, FoldedColumn column = FoldedColumn::kLast);

}  // namespace sonde
