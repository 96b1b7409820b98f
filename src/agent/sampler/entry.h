#pragma once

#include <ucontext.h>

#include "agent/sampler/sampled_thread.h"

// The library's entry point, for a thread that has no timer from our hooks. sonde sends the thread
// here with its handled signals blocked, on a new stack of kEntryStackBytes. It returns only if it
// fails; otherwise the thread goes on as `request` says.
extern "C" [[gnu::visibility("hidden")]] void sonde_enter(const sonde::EntryRequest* request,
                                                          char* stack);

namespace sonde::agent {

inline uint64_t entry_address() { return reinterpret_cast<uint64_t>(&sonde_enter); }

// Makes the handler with this frame return to where the thread was before its entry.
void return_from_entry(SampledThread& thread, ucontext_t& context);

}  // namespace sonde::agent
