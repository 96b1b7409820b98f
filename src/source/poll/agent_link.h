#pragma once

#include "base/diagnostics.h"
#include "os/installation.h"
#include "source/poll/agent_injector.h"
#include "source/poll/kernel_time_clearance.h"
#include "source/poll/sample_inbox.h"

namespace sonde {

// Follows a program's name, if a thread was sent to the agent and never came there.
inline constexpr std::string_view kEntryFailure =
    "has no room for the sampler, may not map it, or has started a sandbox";

void note_met_system_call(std::string_view program, Diagnostics& diagnostics);

// Our end of the sampling agent: the two ways into a program, and the channel back.
struct AgentLink {
  // Each thread is to be sampled once in `interval_ns` of its CPU time. Throws if this machine
  // cannot.
  AgentLink(int64_t interval_ns, std::optional<size_t> most_stack_bytes);

  // Those that preload the agent, if the program can take it unnoticed.
  void add_settings(const std::string& path, std::vector<std::string>& settings) const;
  // For an attach. The processes of one user must not see the stacks of another's.
  void share_with_user_of(const std::vector<int32_t>& pids);

  const PreloadableLibrary library;
  SampleInbox inbox;
  AgentInjector injector{library.path(), inbox.segment()};
  KernelTimeClearance clearance{inbox.channel()};
};

}  // namespace sonde
