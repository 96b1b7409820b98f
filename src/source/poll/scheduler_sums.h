#pragma once

#include <optional>

#include "base/file.h"

namespace sonde {

// What the scheduler has added up for a thread. While the thread is on a CPU, its time there lags
// by up to a tick of the kernel. A wait for a CPU is added when it is over.
struct SchedulerSums {
  int64_t run_ns = 0;
  int64_t queued_ns = 0;
  int64_t turns = 0;

  bool operator==(const SchedulerSums&) const = default;
};

// A thread's `schedstat`. It is held open from the first reading on, unless too many files are.
class SchedulerSumsFile {
 public:
  explicit SchedulerSumsFile(int32_t tid) : tid_(tid) {}

  // Nothing if the thread is gone or has never run, and if the kernel keeps none.
  std::optional<SchedulerSums> read();

 private:
  int32_t tid_;
  UniqueFd file_;
};

}  // namespace sonde
