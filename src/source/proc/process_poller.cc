#include "source/proc/process_poller.h"

namespace sonde {

void ProcessPoller::look() {
  if (active_.empty() || monotonic_now_ns() < next_look_ns_ || !budget_.allows_work()) return;
  next_look_ns_ = monotonic_now_ns() + interval_ns_;
  budget_.spend([&] { look_now(); });
}

void ProcessPoller::look_now() {
  last_active_pid_ = 0;
  for (const int32_t pid : std::exchange(active_, {})) read_(pid);
}

}  // namespace sonde
