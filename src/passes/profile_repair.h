#pragma once

#include "model/profile.h"

// A file can say what no recording would. These restore what the analyses and the writers take for
// granted, and change nothing in an honest profile.

namespace sonde {

// Cuts each figure to a size at which sums cannot overflow. Throws if the threads last too long.
void bound_figures(Profile& profile);

// Throws if a stack is so deep that walking from each of its frames would take too long.
void check_stack_depths(const Profile& profile);

// In a saved profile, only the label that ends its stack tells a wait from a sample. This removes
// the stacks that would mislead.
void drop_mislabelled_stacks(Profile& profile);

}  // namespace sonde
