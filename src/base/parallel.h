#pragma once

#include <cstddef>
#include <functional>

namespace sonde {

// How many CPUs this process may run on.
size_t usable_cpu_count();

// Runs `job(0)` to `job(count - 1)` on several threads. Rethrows the first exception.
void run_in_parallel(size_t count, const std::function<void(size_t)>& job);

}  // namespace sonde
