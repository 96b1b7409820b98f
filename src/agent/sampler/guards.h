#pragma once

#include <optional>

// What is done about the calls by which a program could come to notice the ticks, or be harmed by
// them. They come here through hooks where we were preloaded, and else from patched call sites.

namespace sonde::agent {

// Makes the call and gives the kernel's result. Nothing if the caller is to make it as it is.
std::optional<long> guard_system_call(long number, long first, long second, long third);

}  // namespace sonde::agent
