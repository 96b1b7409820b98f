#pragma once

#include <optional>
#include <vector>

#include "unwind/cfi_entry.h"

namespace sonde {

// Finds the FDE for an address in one section of call frame information.
class CfiTable {
 public:
  CfiTable() = default;
  // Builds an index if the linker's table is empty: static binaries have no .eh_frame_hdr, and
  // .debug_frame never has one.
  explicit CfiTable(const CfiSection& frames, const LinkerTable& linker_table = {});

  std::optional<Fde> find(ElfAddress address) const;
  const CfiSection& section() const { return frames_; }

 private:
  struct IndexEntry {
    ElfAddress start;
    uint64_t fde_offset = 0;
  };

  CfiSection frames_;
  LinkerTable linker_table_;
  std::vector<IndexEntry> index_;
};

}  // namespace sonde
