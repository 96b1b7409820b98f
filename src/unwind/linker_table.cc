#include "unwind/linker_table.h"

#include <dwarf.h>

namespace sonde {
namespace {

// The only layout that linkers write: two 32-bit offsets from the header.
constexpr uint8_t kLinkerTableEncoding = DW_EH_PE_datarel | DW_EH_PE_sdata4;
constexpr size_t kLinkerEntryBytes = 8;

}  // namespace

LinkerTable::LinkerTable(const CfiSection& header) : header_address_(header.address) {
  QuietByteReader reader(header.bytes);
  if (reader.u8() != 1) return;
  const uint8_t address_encoding = reader.u8();
  const uint8_t count_encoding = reader.u8();
  const uint8_t table_encoding = reader.u8();
  if (const auto address = read_encoded_pointer(reader, address_encoding, header)) {
    frames_address_ = {*address};
  }
  const std::optional<uint64_t> count = read_encoded_pointer(reader, count_encoding, header);
  if (count && table_encoding == kLinkerTableEncoding) {
    entries_ = reader.take_array(*count, kLinkerEntryBytes);
  }
}

std::optional<Fde> LinkerTable::find(const CfiSection& frames, ElfAddress address) const {
  const auto field = [&](size_t entry, size_t offset) {
    return header_address_ + load_unaligned<int32_t>(&entries_[entry * kLinkerEntryBytes + offset]);
  };
  size_t low = 0;
  for (size_t high = entries_.size() / kLinkerEntryBytes; low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (field(middle, 0) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return std::nullopt;
  const std::optional<Fde> fde = parse_fde(frames, field(low - 1, 4) - frames.address);
  return fde && fde->range.contains(address) ? fde : std::nullopt;
}

}  // namespace sonde
