#pragma once

#include <link.h>

#include <array>
#include <optional>
#include <span>

#include "base/address.h"
#include "base/bytes.h"
#include "unwind/rule.h"

namespace sonde::agent {

// Room for a line of /proc/self/maps: the longest path, and the fields before it.
using PathBuffer = std::array<char, 4096 + 256>;

// The program or one of its libraries, as the loader mapped it.
struct LoadedObject {
  // From glibc 2.35 on it takes no lock, so it is safe wherever a hook can be called.
  static std::optional<LoadedObject> holding(uint64_t address);

  Range<uint64_t> extent() const;
  // The kernel may map the vDSO, or anything else, into the gap before the loader's data.
  Range<uint64_t> up_to_end_of_code() const;
  Range<uint64_t> range_of(const Elf64_Phdr& segment) const {
    return {bias + segment.p_vaddr, bias + segment.p_vaddr + segment.p_memsz};
  }
  // Null if it has none there.
  const Elf64_Phdr* segment_holding(uint64_t address) const;
  Bytes build_id() const;
  // Absolute, and ended by a NUL. The result may lie in `buffer`.
  std::string_view path(std::span<char> buffer) const;
  // Nothing if the address has no call frame information. The rule refers to `frames`.
  std::optional<Rule> rule_at(uint64_t address, CfiSection& frames) const;

  uint64_t bias = 0;
  const char* name = "";  // empty for the program, and relative if it was loaded by such a name
  std::span<const Elf64_Phdr> segments;
};

}  // namespace sonde::agent
