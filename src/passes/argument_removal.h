#pragma once

#include "model/profile.h"

// Takes arguments out of a profile that was read from a file.

namespace sonde {

// Leaves only the programs, wherever a command is or was made into a name. Waits lose their
// targets.
void remove_all_arguments(Profile& profile);

// For samply's and DHAT's files, which hold commands as names. Their files cannot be checked.
void filter_arguments_in_names(Profile& profile);

// perf saves its own command line, in which the word after "--" may be the program or one of the
// program's arguments. This clears the recording's name unless something of that name ran.
void drop_unconfirmed_name(Profile& profile);

}  // namespace sonde
