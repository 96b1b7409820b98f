#pragma once

#include <optional>

#include "unwind/cfi_entry.h"

namespace sonde {

// The sorted table of functions that a linker puts in .eh_frame_hdr.
class LinkerTable {
 public:
  LinkerTable() = default;
  explicit LinkerTable(const CfiSection& header);

  // True also if it has a layout that we do not know.
  bool empty() const { return entries_.empty(); }
  // Where .eh_frame is, for when there are no section headers to say.
  std::optional<ElfAddress> frames_address() const { return frames_address_; }
  std::optional<Fde> find(const CfiSection& frames, ElfAddress address) const;

 private:
  ElfAddress header_address_;
  std::optional<ElfAddress> frames_address_;
  Bytes entries_;
};

}  // namespace sonde
