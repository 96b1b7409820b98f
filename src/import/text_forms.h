#pragma once

#include "base/input_file.h"

// Text as editors, shells and other tools save it.

namespace sonde {

// Leaves UTF-8 without a byte order mark to be read, if the file starts with one. Windows
// PowerShell writes UTF-16 for `>`. Throws if such a file is not what its mark says.
void undo_byte_order_mark(InputFile& input);

// Some of its forms could be taken for folded stacks.
bool looks_like_perf_script(InputFile& input);

}  // namespace sonde
