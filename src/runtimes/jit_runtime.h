#pragma once

#include "base/clock.h"
#include "runtimes/source_frames.h"
#include "unwind/runtime_unwinder.h"

namespace sonde {

// A sample is walked some milliseconds after it was taken. What was read from the process after
// that moment needs no second look for it.
class ReadClock {
 public:
  using Now = int64_t (*)();
  explicit ReadClock(Now now = monotonic_now_ns) : now_(now) {}

  void set_sample_time(int64_t clock_ns) { sample_ns_ = clock_ns; }
  int64_t now_ns() const { return now_(); }
  bool is_stale(int64_t read_ns, int64_t lifetime_ns = 0) const {
    return read_ns + lifetime_ns < sample_ns_;
  }

  void note_new_code() { new_code_ns_ = now_(); }
  // While it is, samples should come soon: what is not read before the process ends has no name.
  bool is_meeting_new_code() const { return now_() - new_code_ns_ < 200 * kNsPerMs; }

 private:
  Now now_;
  int64_t sample_ns_ = 0;
  int64_t new_code_ns_ = now_();
};

// A runtime whose frames are on the machine stack, and whose memory describes them. Those
// descriptions change slowly, so they are read from outside, and the program runs on.
class JitRuntime : public RuntimeUnwinder {
 public:
  enum class State : uint8_t { kStarting, kReadable, kUnreadable };

  explicit JitRuntime(Language language) : frames_(language) {}

  // Call it until the runtime has started. Only a readable one may be asked to step.
  virtual State start() = 0;
  // Once it has started, a sentence on what cannot be read, and why. Empty if all can.
  virtual std::string caveat() const = 0;

  const SourceFrames& frames() const { return frames_; }
  ReadClock& clock() { return clock_; }

 protected:
  SourceFrames frames_;
  ReadClock clock_;
};

}  // namespace sonde
