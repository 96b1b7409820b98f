#pragma once

namespace sonde {

// A source that follows running programs, and has to be kept going.
class RunningSource {
 public:
  virtual ~RunningSource() = default;
  // Waits until there is something to deliver, `wake_fd` is readable or the time is up, and then
  // delivers what there is. It may return sooner.
  virtual void wait_and_deliver(int wake_fd, int timeout_ms) = 0;
};

}  // namespace sonde
