#pragma once

#include <optional>
#include <vector>

#include "unwind/cfi_entry.h"

namespace sonde {

// Finds the FDE for an address in one section of call frame information.
class CfiTable {
 public:
  CfiTable() = default;
  // Searches the linker's table in `header` if it has a usable one, and else builds an index:
  // static binaries have no .eh_frame_hdr, and .debug_frame never has one.
  explicit CfiTable(const CfiSection& frames, const CfiSection& header = {});

  // Where `header` says that .eh_frame is, for binaries without section headers.
  static std::optional<ElfAddress> frames_address(const CfiSection& header);

  std::optional<Fde> find(ElfAddress address) const;
  const CfiSection& section() const { return frames_; }

 private:
  struct IndexEntry {
    ElfAddress start;
    uint64_t fde_offset = 0;
  };

  void build_index();
  size_t entry_count() const;
  IndexEntry entry(size_t position) const;

  CfiSection frames_;
  ElfAddress header_address_;
  Bytes linker_table_;
  std::vector<IndexEntry> index_;
};

}  // namespace sonde
