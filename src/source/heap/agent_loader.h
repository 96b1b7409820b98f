#pragma once

#include <map>

#include "agent/mailbox.h"
#include "source/heap/remote_process.h"

namespace sonde {

// Calls the agent's entry inside a running process, as agent/mailbox.h describes. The process is
// never stopped. If sonde is killed at any step, every call still reaches the allocator.
class AgentLoader {
 public:
  // Throws a clause that says why the process cannot be entered.
  AgentLoader(int32_t pid, const std::string& agent_path);
  AgentLoader(const AgentLoader&) = delete;
  ~AgentLoader() { withdraw(); }

  void request(int64_t channel_id);
  // Call every few milliseconds after `request`. Nothing until the program has called its
  // allocator.
  std::optional<Mailbox::Result> poll();
  // Puts the slots back. A thread that has begun with the request goes on.
  void withdraw();

  // A clause for a result that is a failure.
  std::string describe(Mailbox::Result result) const;
  // Whether a thread has begun with the request. Call after `withdraw`.
  bool has_begun() const;
  // False once the process has ended, or called exec.
  bool has_same_memory() const;

 private:
  struct Candidate {
    RemoteObject object;
    std::optional<std::vector<RemoteObject::Slot>> slots;
  };

  void place_stub(const std::string& agent_path);
  void borrow_slots(Candidate& candidate);
  uint64_t target_address(size_t function_index) const;
  uint64_t stub_entry(size_t function_index) const;

  int32_t pid_;
  RemoteMemory memory_;
  uint64_t program_start_ = 0;
  std::map<uint64_t, Candidate> candidates_;  // by their starts
  uint64_t stub_address_ = 0;
  uint64_t mailbox_address_ = 0;
  std::map<uint64_t, size_t> borrowed_;  // the function of each slot
  int poll_count_ = 0;
};

}  // namespace sonde
