#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

// A source that follows running programs, and has to be kept going.
class RunningSource {
 public:
  virtual ~RunningSource() = default;
  // Waits until there is something to deliver, `wake_fd` is readable or the time is up, and then
  // delivers what there is. It may return sooner.
  virtual void wait_and_deliver(int wake_fd, int timeout_ms) = 0;
};

// One that samples the CPU.
class Sampler : public RunningSource {
 public:
  // Adds to the "NAME=value" settings of a program that is about to be started from this file.
  virtual void add_settings(const std::string& /*path*/, std::vector<std::string>& /*settings*/) {}
  // For a process that is held before its exec.
  virtual void follow_from_exec(int32_t pid) = 0;
  // For running processes and their descendants, or for the whole system if there are no `pids`.
  // Preparing takes long if there are many threads, and records nothing yet.
  virtual void prepare_to_attach(const std::vector<int32_t>& pids) = 0;
  virtual void start_attached(const std::vector<int32_t>& pids) = 0;
  // Stops recording, and delivers all that is left.
  virtual void finish() = 0;
};

}  // namespace sonde
