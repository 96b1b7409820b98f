#pragma once

#include "agent/growing_table.h"
#include "agent/lane_writer.h"
#include "agent/loaded_object.h"

namespace sonde::agent {

// Numbers the stacks of one lane, and tells sonde of each once.
class StackNumbers {
 public:
  explicit StackNumbers(LaneWriter& lane) : lane_(lane) {}

  uint32_t number_of(uint32_t caller, uint64_t instruction) {
    const Entry* known = entries_.find({instruction, caller});
    return known ? known->number : add(caller, instruction);
  }

  // For a frame that has `kInterpretedBit`. `describe(buffer)` returns its entry.
  template <class Describe>
  uint32_t number_of_interpreted(uint32_t caller, uint64_t instruction, Describe describe) {
    if (const Entry* known = entries_.find({instruction, caller})) return known->number;
    if (!known_code_.find({instruction})) {
      known_code_.add({instruction});
      lane_.send_text(Message::kInterpretedFrame, instruction, describe(path_buffer_));
    }
    return add(caller, instruction);
  }
  // Whether `count` more would be too many.
  bool lacks_room_for(size_t count) const { return next_number_ + count > kMostLaneStacks; }
  // It also gives its tables back.
  void start_again();

 private:
  struct Entry {
    uint64_t instruction = 0;
    uint32_t caller = 0;
    uint32_t number = 0;

    uint64_t hash() const { return instruction + (uint64_t{caller} << 20); }
    bool has_key_of(const Entry& other) const {
      return instruction == other.instruction && caller == other.caller;
    }
  };

  struct KnownCode {
    uint64_t start = 0;

    uint64_t hash() const { return start; }
    bool has_key_of(const KnownCode& other) const { return start == other.start; }
  };

  uint32_t add(uint32_t caller, uint64_t instruction);
  void describe_code_at(uint64_t address);

  LaneWriter& lane_;
  GrowingTable<Entry> entries_;
  GrowingTable<KnownCode> known_code_;
  Range<uint64_t> latest_code_{};
  uint32_t next_number_ = kTruncatedLaneStack + 1;
  PathBuffer path_buffer_;  // the program's stacks may be small
};

}  // namespace sonde::agent
