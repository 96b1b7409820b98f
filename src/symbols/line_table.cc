#include "symbols/line_table.h"

#include <dwarf.h>

#include <algorithm>

#include "base/error.h"

namespace sonde {
namespace {

std::string_view string_at(Bytes section, uint64_t offset) {
  ByteReader reader(section);
  reader.skip(offset);
  return reader.c_string();
}

}  // namespace

LineTable::LineTable(const Sections& sections, uint64_t offset) {
  try {
    read_header(sections, offset);
  } catch (const Error&) {
    is_damaged_ = true;
  }
}

void LineTable::read_header(const Sections& sections, uint64_t offset) {
  ByteReader section(sections.line);
  section.skip(offset);
  const uint32_t short_length = section.u32();
  const bool has_long_offsets = short_length == UINT32_MAX;
  ByteReader unit(section.take(has_long_offsets ? section.u64() : short_length));
  const uint16_t version = unit.u16();
  if (version < 2 || version > 5) fail("a line table has the version {}", version);
  if (version == 5) unit.skip(2);  // the sizes of an address and of a segment
  ByteReader header(unit.take(has_long_offsets ? unit.u64() : unit.u32()));
  instruction_bytes_ = header.u8();
  header.skip(version >= 4 ? 2 : 1);  // for bundles of instructions, and for breakpoints
  line_base_ = header.read<int8_t>();
  line_range_ = header.u8();
  if (line_range_ == 0) fail("a line table has a range of 0");
  operand_counts_ = header.take(header.u8() - 1);
  if (version == 5) {
    directories_ = read_entries(header, sections, has_long_offsets);
    files_ = read_entries(header, sections, has_long_offsets);
  } else {
    directories_ = files_ = {Entry()};  // both are numbered from 1
    for (std::string_view name; !(name = header.c_string()).empty();) {
      directories_.push_back({name});
    }
    for (std::string_view name; !(name = header.c_string()).empty();) {
      files_.push_back({name, header.uleb128()});
      header.uleb128();  // its time
      header.uleb128();  // its size
    }
  }
  program_ = unit.take_rest();
}

std::vector<LineTable::Entry> LineTable::read_entries(ByteReader& reader, const Sections& sections,
                                                      bool has_long_offsets) {
  std::vector<std::pair<uint64_t, uint64_t>> fields(reader.u8());
  for (auto& [content, form] : fields) {
    content = reader.uleb128();
    form = reader.uleb128();
  }
  const uint64_t count = reader.uleb128();
  if (count > reader.remaining()) fail("a line table claims {} files", count);
  std::vector<Entry> entries(count);
  for (Entry& entry : entries) {
    for (const auto& [content, form] : fields) {
      std::string_view text;
      uint64_t number = 0;
      switch (form) {
        case DW_FORM_string: text = reader.c_string(); break;
        case DW_FORM_strp:
        case DW_FORM_line_strp:
          text = string_at(form == DW_FORM_strp ? sections.str : sections.line_str,
                           has_long_offsets ? reader.u64() : reader.u32());
          break;
        case DW_FORM_udata: number = reader.uleb128(); break;
        case DW_FORM_data1: number = reader.u8(); break;
        case DW_FORM_data2: number = reader.u16(); break;
        case DW_FORM_data4: number = reader.u32(); break;
        case DW_FORM_data8: number = reader.u64(); break;
        case DW_FORM_data16: reader.skip(16); break;
        case DW_FORM_block: reader.skip(reader.uleb128()); break;
        default: fail("a line table has the form {}", form);
      }
      if (content == DW_LNCT_path) entry.name = text;
      if (content == DW_LNCT_directory_index) entry.directory = number;
    }
  }
  return entries;
}

std::string LineTable::path_of(uint64_t file_number) const {
  if (is_damaged_ || file_number >= files_.size()) return {};
  const auto& [name, number] = files_[file_number];
  if (name.empty() || number >= directories_.size()) return {};
  const std::string_view directory = directories_[number].name;
  return directory.empty() || name.starts_with('/') ? std::string(name)
                                                    : fmt::format("{}/{}", directory, name);
}

inline bool LineTable::advance(ByteReader& reader, Row& row) const {
  if (row.ends_sequence) row = {};
  const size_t first_special = operand_counts_.size() + 1;
  while (!reader.at_end()) {
    const uint8_t opcode = reader.u8();
    if (opcode >= first_special) {
      const auto special = static_cast<uint32_t>(opcode - first_special);
      row.address += uint64_t{special / line_range_} * instruction_bytes_;
      row.line += line_base_ + special % line_range_;
      return true;
    }
    switch (opcode) {
      case 0: {
        ByteReader extended(reader.take(reader.uleb128()));
        const uint8_t kind = extended.at_end() ? 0 : extended.u8();
        if (kind == DW_LNE_end_sequence) return row.ends_sequence = true;
        if (kind != DW_LNE_set_address) break;
        row.address = extended.remaining() == 4 ? extended.u32() : extended.u64();
        break;
      }
      case DW_LNS_copy: return true;
      case DW_LNS_advance_pc: row.address += reader.uleb128() * instruction_bytes_; break;
      case DW_LNS_advance_line: row.line += static_cast<uint32_t>(reader.sleb128()); break;
      case DW_LNS_set_file: row.file = reader.uleb128(); break;
      case DW_LNS_const_add_pc:
        row.address += (UINT8_MAX - first_special) / line_range_ * instruction_bytes_;
        break;
      case DW_LNS_fixed_advance_pc: row.address += reader.u16(); break;
      default:
        for (int left = operand_counts_[opcode - 1]; left > 0; --left) reader.uleb128();
    }
  }
  return false;
}

std::vector<LineTable::Stretch> LineTable::list_stretches() const {
  constexpr size_t kRowsPerStretch = 64;
  std::vector<Stretch> stretches;
  ByteReader reader(program_);
  size_t room = 0;  // for further rows in the last stretch; none between sequences
  bool is_discarded = false;
  for (Row row; advance(reader, row);) {
    // Linkers move discarded code to address 0 or 1, or to one of the last two.
    if (room == 0) is_discarded = row.address + 2 <= 3;
    const bool follows =
        room != 0 && !is_discarded && row.address >= stretches.back().addresses.end;
    if (follows) stretches.back().addresses.end = row.address;
    room = row.ends_sequence ? 0 : follows && room > 1 ? room - 1 : kRowsPerStretch;
    if (room == kRowsPerStretch && !is_discarded) {
      stretches.push_back({{row.address, row.address}, row, reader.position()});
    }
  }
  std::erase_if(stretches, [](const Stretch& stretch) { return stretch.addresses.size() == 0; });
  std::ranges::stable_sort(stretches, {}, [](const Stretch& one) { return one.addresses.begin; });
  return stretches;
}

std::optional<LineTable::Row> LineTable::find(ElfAddress address) {
  try {
    if (!stretches_) stretches_ = list_stretches();
    const auto after = std::ranges::upper_bound(
        *stretches_, address.value, {}, [](const Stretch& one) { return one.addresses.begin; });
    if (after == stretches_->begin() || !after[-1].addresses.contains(address.value)) return {};
    ByteReader reader(program_);
    reader.skip(after[-1].position);
    Row found = after[-1].first;
    for (Row row = found; advance(reader, row) && row.address <= address.value;) found = row;
    return found;
  } catch (const Error&) {
    is_damaged_ = true;
    stretches_.emplace();
    return {};
  }
}

}  // namespace sonde
