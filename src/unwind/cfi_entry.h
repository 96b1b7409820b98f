#pragma once

#include <optional>

#include "base/address.h"
#include "base/byte_reader.h"

namespace sonde {

// The bytes of .eh_frame, .eh_frame_hdr or .debug_frame, and where the linker put them.
struct CfiSection {
  Bytes bytes;
  ElfAddress address;
  bool is_debug_frame = false;
};

// What the descriptions of many functions share.
struct Cie {
  uint64_t code_alignment = 0;
  int64_t data_alignment = 0;
  uint64_t return_register = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  Bytes instructions;
};

// How to unwind one function.
struct Fde {
  Cie cie;
  Range<ElfAddress> range;
  Bytes instructions;
};

// Nothing if the entry at `offset` is a CIE, or is malformed.
std::optional<Fde> parse_fde(const CfiSection& section, uint64_t offset);

// Where the entry after the one at `offset` starts. Nothing at the end of the section.
std::optional<uint64_t> next_entry_offset(const CfiSection& section, uint64_t offset);

// Reads a pointer in one of the DW_EH_PE encodings. `reader` must be over `section.bytes`.
std::optional<uint64_t> read_encoded_pointer(QuietByteReader& reader, uint8_t encoding,
                                             const CfiSection& section);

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
