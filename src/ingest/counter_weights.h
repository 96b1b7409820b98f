#pragma once

#include "model/profile.h"

// Corrects the weights of samples of hardware counters, once all of them are known.

namespace sonde {

// Where cycles are counted in user space alone, the time between two samples includes the kernel's.
// This weighs each sample by its cycles instead, at the clock rate that the recording shows. If it
// shows none, the event is left a plain count. Either is noted.
void weigh_user_cycles(Profile& profile);

// For an event that had a counter for only `counted_share` of the time, which is between 0 and 1.
void scale_multiplexed_event(Profile& profile, EventId event, double counted_share);

}  // namespace sonde
