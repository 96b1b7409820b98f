#pragma once

#include "session/observer.h"
#include "source/heap/agent_loader.h"
#include "source/heap/heap_source.h"

namespace sonde {

// The agent's stay in one running process. What it throws names the process and the cause.
class HeapAttachment {
 public:
  HeapAttachment(int32_t pid, const std::string& agent_path, const HeapSource& source);

  // Call after each delivery. False once there is nothing more to record.
  bool keep_up(Diagnostics& diagnostics);
  bool has_entered() const { return has_entered_; }
  // Call once the source has finished. Throws if the agent never got in.
  void leave();

 private:
  // Nothing if none came within half a second.
  std::optional<Mailbox::Result> await_result();
  [[noreturn]] void fail_because(std::string_view cause) const;

  int32_t pid_;
  std::optional<AgentLoader> loader_;
  bool has_entered_ = false;
};

}  // namespace sonde
