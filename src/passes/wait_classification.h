#pragma once

#include "model/profile.h"

namespace sonde {

// Settles what each wait of a symbolicated profile was for, from its system call and the names on
// its stack, and puts a label that says so at the inner end of that stack.
void classify_waits(Profile& profile);

}  // namespace sonde
