#pragma once

#include <cstdint>
#include <string_view>

namespace sonde {

// Hears what a session has to tell while it works. Any thread may call it. The base does nothing.
class Observer {
 public:
  virtual ~Observer() = default;

  // A sentence that is not saved with the profile.
  virtual void on_note(std::string_view /*sentence*/) {}
  // A line that a command wrote to its stderr before it failed.
  virtual void on_command_error(std::string_view /*line*/) {}
  // `total_bytes` is 0 if unknown.
  virtual void on_progress(std::string_view /*activity*/, uint64_t /*done_bytes*/,
                           uint64_t /*total_bytes*/) {}
  virtual void on_progress_end() {}

  void on_activity(std::string_view activity) { on_progress(activity, 0, 0); }
};

}  // namespace sonde
