#pragma once

#include <functional>

#include "model/profile.h"

namespace sonde {

// Points each reference to a thread at its new id. One that has none is dropped.
void renumber_threads(Profile& profile, const Table<ThreadId, ThreadId>& new_ids);

// Also removes the processes that are left without a thread.
void remove_threads(Profile& profile, const std::function<bool(const Thread&)>& is_unwanted);

}  // namespace sonde
