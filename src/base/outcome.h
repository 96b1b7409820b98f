#pragma once

#include <cstdint>

namespace sonde {

// How a launched program ended, by the kernel's own accounts.
struct Outcome {
  int exit_code = 0;  // meaningless if it was killed
  int signal = 0;     // the one that killed it, or 0
  int64_t user_ns = 0;
  int64_t system_ns = 0;
  int64_t peak_resident_bytes = 0;  // of its largest process; 0 if unknown
  // An upper bound for the peak, if the peak is unknown because the program was smaller than the
  // copy of sonde that started it.
  int64_t peak_resident_bound_bytes = 0;

  int shell_status() const { return signal != 0 ? 128 + signal : exit_code; }
  bool operator==(const Outcome&) const = default;
};

}  // namespace sonde
