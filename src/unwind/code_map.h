#pragma once

#include <optional>

#include "base/address.h"
#include "unwind/cfi_table.h"

namespace sonde {

// The call frame information of one binary. Its identity keys the cache of rules, so all
// processes that map the binary share them.
class BinaryCfi {
 public:
  virtual ~BinaryCfi() = default;

  struct Match {
    const CfiSection* section;
    Fde fde;
  };
  // Called once for each distinct address.
  virtual std::optional<Match> find(ElfAddress address) = 0;
  virtual ElfAddress entry_point() const = 0;
  // Whether its frame pointer is known to be set there, whatever the rules go by. Call `find`
  // first.
  virtual bool has_frame_pointer_at(ElfAddress /*address*/) const { return false; }
  // The function that the PLT stub at this address leads to. Empty if none starts there.
  virtual std::string_view imported_name(ElfAddress /*stub*/) { return {}; }
  virtual std::optional<ElfAddress> exported_address(std::string_view /*name*/) {
    return std::nullopt;
  }
};

// A run of executable memory.
struct CodeRegion {
  Range<RuntimeAddress> range;
  ElfAddress elf_start;      // of `range.begin`
  BinaryCfi* cfi = nullptr;  // null for most generated code, and for files that we do not have
  Bytes code;                // from `range.begin`, as far as we have it

  ElfAddress to_elf(RuntimeAddress address) const { return elf_start + (address - range.begin); }
  // Empty unless we have all `size` bytes.
  Bytes code_at(RuntimeAddress address, size_t size) const {
    return slice_or_empty(code, address - range.begin, size);
  }
};

class RuntimeUnwinder;

// The executable memory of one process.
class CodeMap {
 public:
  virtual ~CodeMap() = default;
  virtual const CodeRegion* find(RuntimeAddress address) const = 0;
  // For code that has no call frame information. May be null.
  virtual RuntimeUnwinder* runtime_unwinder() const = 0;
};

}  // namespace sonde
