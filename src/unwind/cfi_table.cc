#include "unwind/cfi_table.h"

#include <dwarf.h>

#include <algorithm>

namespace sonde {
namespace {

// The only layout that linkers write: two 32-bit offsets from the header.
constexpr uint8_t kLinkerTableEncoding = DW_EH_PE_datarel | DW_EH_PE_sdata4;
constexpr size_t kLinkerEntryBytes = 8;

struct FrameHeader {
  std::optional<uint64_t> frames_address;
  Bytes table;
};

FrameHeader parse_frame_header(const CfiSection& header) {
  QuietByteReader reader(header.bytes);
  if (reader.u8() != 1) return {};
  const uint8_t address_encoding = reader.u8();
  const uint8_t count_encoding = reader.u8();
  const uint8_t table_encoding = reader.u8();
  FrameHeader result{.frames_address = read_encoded_pointer(reader, address_encoding, header)};
  const std::optional<uint64_t> count = read_encoded_pointer(reader, count_encoding, header);
  if (count && table_encoding == kLinkerTableEncoding) {
    result.table = reader.take_array(*count, kLinkerEntryBytes);
  }
  return result;
}

}  // namespace

CfiTable::CfiTable(const CfiSection& frames, const CfiSection& header)
    : frames_(frames),
      header_address_(header.address),
      linker_table_(parse_frame_header(header).table) {
  if (linker_table_.empty()) build_index();
}

std::optional<ElfAddress> CfiTable::frames_address(const CfiSection& header) {
  const std::optional<uint64_t> address = parse_frame_header(header).frames_address;
  if (!address) return std::nullopt;
  return ElfAddress{*address};
}

void CfiTable::build_index() {
  for (std::optional<uint64_t> at = 0; at; at = next_entry_offset(frames_, *at)) {
    const std::optional<Fde> fde = parse_fde(frames_, *at);
    // The linker points the entries of discarded functions at address 0.
    if (fde && fde->range.begin.value != 0 && fde->range.size() != 0) {
      index_.push_back({fde->range.begin, *at});
    }
  }
  std::ranges::sort(index_, {}, &IndexEntry::start);
}

size_t CfiTable::entry_count() const {
  return linker_table_.empty() ? index_.size() : linker_table_.size() / kLinkerEntryBytes;
}

CfiTable::IndexEntry CfiTable::entry(size_t position) const {
  if (linker_table_.empty()) return index_[position];
  const uint8_t* pair = &linker_table_[position * kLinkerEntryBytes];
  return {header_address_ + load_unaligned<int32_t>(pair),
          header_address_ + load_unaligned<int32_t>(pair + 4) - frames_.address};
}

std::optional<Fde> CfiTable::find(ElfAddress address) const {
  size_t low = 0;
  for (size_t high = entry_count(); low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (entry(middle).start <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return std::nullopt;
  const std::optional<Fde> fde = parse_fde(frames_, entry(low - 1).fde_offset);
  return fde && fde->range.contains(address) ? fde : std::nullopt;
}

}  // namespace sonde
