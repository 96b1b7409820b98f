#include "unwind/cfi_entry.h"

#include <dwarf.h>

namespace sonde {
namespace {

constexpr uint8_t kValueFormatMask = 0x0f;
constexpr uint8_t kRelativeToMask = 0x70;

// The only layout that linkers write: two 32-bit offsets from the header.
constexpr uint8_t kLinkerTableEncoding = DW_EH_PE_datarel | DW_EH_PE_sdata4;
constexpr size_t kLinkerEntryBytes = 8;

struct EntryHeader {
  uint64_t end_offset = 0;
  std::optional<uint64_t> cie_offset;  // none if this entry is a CIE
};

std::optional<EntryHeader> read_entry_header(QuietByteReader& reader, uint64_t offset,
                                             const CfiSection& section) {
  reader.seek(offset);
  uint64_t length = reader.u32();
  const bool is_64_bit = length == UINT32_MAX;
  if (is_64_bit) length = reader.u64();
  if (!reader.ok() || length < 4 || length > reader.remaining()) return std::nullopt;

  const uint64_t id_offset = reader.position();
  EntryHeader header{.end_offset = id_offset + length};
  if (!section.is_debug_frame) {
    if (const uint32_t distance = reader.u32()) header.cie_offset = id_offset - distance;
  } else if (const uint64_t id = is_64_bit ? reader.u64() : reader.u32();
             id != (is_64_bit ? UINT64_MAX : UINT32_MAX)) {
    header.cie_offset = id;
  }
  return header;
}

std::optional<Bytes> take_rest_of_entry(QuietByteReader& reader, const EntryHeader& header) {
  if (!reader.ok() || reader.position() > header.end_offset) return std::nullopt;
  return reader.take(header.end_offset - reader.position());
}

void read_augmentation(QuietByteReader& reader, std::string_view letters, const CfiSection& section,
                       Cie& cie) {
  const uint64_t size = reader.uleb128();
  const size_t start = reader.position();
  for (const char letter : letters) {
    if (letter == 'R') cie.pointer_encoding = reader.u8();
    if (letter == 'S') cie.is_signal_frame = true;
    if (letter == 'L') reader.u8();
    if (letter == 'P') read_encoded_pointer(reader, reader.u8(), section);
  }
  reader.seek(start);
  reader.skip(size);
}

std::optional<Cie> parse_cie(const CfiSection& section, uint64_t offset) {
  QuietByteReader reader(section.bytes);
  const std::optional<EntryHeader> header = read_entry_header(reader, offset, section);
  if (!header || header->cie_offset) return std::nullopt;

  Cie cie;
  const uint8_t version = reader.u8();
  const std::string_view augmentation = reader.c_string();
  if (version >= 4) reader.skip(2);  // the sizes of an address and of a segment selector
  cie.code_alignment = reader.uleb128();
  cie.data_alignment = reader.sleb128();
  cie.return_register = version == 1 ? reader.u8() : reader.uleb128();
  cie.has_augmentation_data = augmentation.starts_with('z');
  cie.is_signal_frame = augmentation == "S";
  if (cie.has_augmentation_data) {
    read_augmentation(reader, augmentation, section, cie);
  } else if (!augmentation.empty() && !cie.is_signal_frame) {
    return std::nullopt;
  }
  const std::optional<Bytes> instructions = take_rest_of_entry(reader, *header);
  if (!instructions) return std::nullopt;
  cie.instructions = *instructions;
  return cie;
}

std::optional<uint64_t> read_encoded_value(QuietByteReader& reader, uint8_t encoding) {
  switch (encoding & kValueFormatMask) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return reader.u64();
    case DW_EH_PE_uleb128: return reader.uleb128();
    case DW_EH_PE_sleb128: return reader.sleb128();
    case DW_EH_PE_udata2: return reader.u16();
    case DW_EH_PE_sdata2: return reader.read<int16_t>();
    case DW_EH_PE_udata4: return reader.u32();
    case DW_EH_PE_sdata4: return reader.i32();
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<uint64_t> read_encoded_pointer(QuietByteReader& reader, uint8_t encoding,
                                             const CfiSection& section) {
  const uint64_t position = reader.position();
  const std::optional<uint64_t> value = read_encoded_value(reader, encoding);
  if (!value || !reader.ok()) return std::nullopt;
  switch (encoding & kRelativeToMask) {
    case DW_EH_PE_absptr: return value;
    case DW_EH_PE_pcrel: return *value + section.address.value + position;
    case DW_EH_PE_datarel: return *value + section.address.value;
    default: return std::nullopt;
  }
}

std::optional<Fde> parse_fde(const CfiSection& section, uint64_t offset) {
  QuietByteReader reader(section.bytes);
  const std::optional<EntryHeader> header = read_entry_header(reader, offset, section);
  if (!header || !header->cie_offset) return std::nullopt;
  const std::optional<Cie> cie = parse_cie(section, *header->cie_offset);
  if (!cie) return std::nullopt;

  const auto start = read_encoded_pointer(reader, cie->pointer_encoding, section);
  const auto size = read_encoded_value(reader, cie->pointer_encoding);
  if (cie->has_augmentation_data) reader.skip(reader.uleb128());
  const std::optional<Bytes> instructions = take_rest_of_entry(reader, *header);
  if (!start || !size || !instructions) return std::nullopt;
  return Fde{*cie, {{*start}, {*start + *size}}, *instructions};
}

std::optional<uint64_t> next_entry_offset(const CfiSection& section, uint64_t offset) {
  QuietByteReader reader(section.bytes);
  const std::optional<EntryHeader> header = read_entry_header(reader, offset, section);
  if (!header) return std::nullopt;
  return header->end_offset;
}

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
