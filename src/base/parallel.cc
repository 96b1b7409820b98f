#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace sonde {

size_t usable_cpu_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

void run_in_parallel(size_t count, const std::function<void(size_t)>& job) {
  std::atomic<size_t> next = 0;
  const auto take_jobs = [&] {
    for (size_t index = next++; index < count; index = next++) job(index);
  };
  // More threads would mostly add memory: each may hold a large debug file.
  constexpr size_t kMostThreads = 8;
  const size_t threads = std::min({count, usable_cpu_count(), kMostThreads});
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < threads; ++i) helpers.push_back(std::async(take_jobs));
  take_jobs();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace sonde
