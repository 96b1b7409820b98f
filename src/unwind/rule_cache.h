#pragma once

#include <span>

#include "base/blob.h"
#include "base/hash_multiplier.h"
#include "unwind/code_map.h"
#include "unwind/rule.h"

namespace sonde {

// Compiled rules by binary and address. A compiler's 30,000 addresses share some hundred rules,
// which are kept once, so that a look-up misses the processor's cache at most once. It allocates
// only when its table doubles; a full cache starts again.
class RuleCache {
 public:
  RuleCache();

  struct Found {
    const Rule& rule;  // valid until the next call
    uint32_t offset_in_function;
  };
  Found rule_for(BinaryCfi& binary, ElfAddress address) {
    for (size_t at = first_slot(&binary, address);; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (!slot.shared) return add(binary, address);
      const SharedRule& shared = shared_rules_[slot.shared - 1];
      if (slot.address == address && shared.binary == &binary) {
        return {shared.rule, slot.offset_in_function};
      }
    }
  }

 private:
  struct Slot {
    ElfAddress address;
    uint32_t offset_in_function;
    uint32_t shared;  // an index plus 1, or 0 if the slot is free
  };
  struct SharedRule {
    const BinaryCfi* binary;
    Rule rule;
  };

  static constexpr size_t kFewestSlots = size_t{1} << 10;
  static constexpr size_t kMostSlots = size_t{1} << 20;
  static constexpr size_t kMostSharedRules = size_t{1} << 14;

  size_t first_slot(const BinaryCfi* binary, ElfAddress address) const {
    const uint64_t key = address.value ^ (reinterpret_cast<uintptr_t>(binary) << 16);
    return key * kGoldenRatio >> 40 & (slots_.size() - 1);
  }
  Found add(BinaryCfi& binary, ElfAddress address);
  void place(const Slot& slot);
  uint32_t share(const SharedRule& shared);
  // Returns the memory of the slots before.
  Blob use_slots(size_t count);

  Blob slot_memory_;
  Blob shared_memory_;
  Blob shared_index_memory_;
  std::span<Slot> slots_;
  std::span<SharedRule> shared_rules_;
  std::span<uint16_t> shared_index_;  // a hash table of what a slot's `shared` holds
  size_t address_count_ = 0;
  size_t shared_count_ = 0;
};

}  // namespace sonde
