#pragma once

#include <optional>
#include <vector>

#include "agent/sampler/sample_channel.h"
#include "base/file.h"
#include "os/procfs.h"

// Sends a thread of another process to the sampling agent, from where it goes on as before. The
// few instructions for that are put in the spare bytes at the end of the process's vDSO. They need
// nothing more of us, so we may be killed at any point.

namespace sonde {

// Where the agent is, or is to be had.
struct AgentPlace {
  int32_t channel_id = 0;
  int32_t code_id = -1;        // a segment to map it from; -1 if the process has it already
  uint64_t memory_bytes = 0;   // that it then needs, with its variables
  uint64_t entry_address = 0;  // from the start of that segment, or else in the process
  std::vector<SyscallSite> syscall_sites;  // for it to patch
};

enum class Diversion : uint8_t {
  kDone,
  kNotNow,
  kMetSystemCall,  // which may have done less than it would have
};

// Only one thread of a process may be diverted at a time.
class EntryStub {
 public:
  // Nothing, with errno set, if the process's memory cannot be opened or has no place for it.
  static std::optional<EntryStub> open(int32_t pid);

  const std::vector<MemoryMapping>& mappings() const { return mappings_; }
  // After an exec this reads nothing.
  std::string read(uint64_t address, size_t size) const;
  bool write(uint64_t address, std::string_view bytes) const;
  // Whether it is a thread's own stack, and has that much room left.
  bool has_room_below(uint64_t sp, size_t size) const;
  uint64_t address() const { return address_; }

  // Sends a stopped thread to the agent, but only from an ordinary instruction.
  // `signals_to_block` are held until the thread is back.
  Diversion divert(int32_t tid, const AgentPlace& agent, uint64_t signals_to_block) const;

 private:
  uint64_t end_of_stack_at(uint64_t sp) const;
  bool is_in_restartable_sequence(int32_t tid, uint64_t pc) const;

  UniqueFd memory_;
  std::vector<MemoryMapping> mappings_;
  uint64_t address_ = 0;
};

}  // namespace sonde
