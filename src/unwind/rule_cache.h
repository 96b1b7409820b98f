#pragma once

#include <span>

#include "base/blob.h"
#include "unwind/code_map.h"
#include "unwind/rule.h"

namespace sonde {

// Compiled rules by binary and address. All memory is reserved up front, so a look-up never
// allocates; a full cache starts again.
class RuleCache {
 public:
  RuleCache();

  // Valid until the next call.
  const Rule& rule_for(BinaryCfi& binary, ElfAddress address);

 private:
  struct Entry {
    const BinaryCfi* binary;
    ElfAddress address;
    Rule rule;
  };

  static constexpr unsigned kSlotBits = 17;
  static constexpr size_t kSlotCount = size_t{1} << kSlotBits;
  static constexpr size_t kMostEntries = kSlotCount / 2 - 1;

  Blob slot_memory_;
  Blob entry_memory_;
  std::span<uint16_t> slots_;  // an entry's index plus 1, or 0
  std::span<Entry> entries_;
  size_t entry_count_ = 0;
};

}  // namespace sonde
