#include "runtimes/dotnet/metadata.h"

#include <algorithm>
#include <bit>

namespace sonde::dotnet {
namespace {

using namespace std::string_view_literals;

// A table can only be found by adding up the sizes of all before it. Each letter is a column: 2 and
// 4 are numbers, S, G and B are offsets in heaps, and the others are those of kReferences.
constexpr std::array<std::string_view, 0x32> kColumns = {
    "2SGGG", "sSS", "4SSyfm",    "f",   "2SB", "m",         "422SBp", "p",    "22S",  "ty",
    "rSB",   "2cB", "aAB",       "lB",  "2dB", "24t",       "4f",     "B",    "te",   "e",
    "2Sy",   "to",  "o",         "2SB", "2mh", "tMM",       "S",      "B",    "2wSu", "4f",
    "44",    "4",   "422224BSS", "4",   "444", "22224BSSB", "4n",     "444n", "4SB",  "44SSi",
    "44Si",  "tt",  "",          "",    "",    "",          "",       "",     "BGBG", "DB"};

// A row of one of several tables, with some bits that say which.
struct Reference {
  char kind;
  unsigned tag_bits;
  std::string_view tables;
};
constexpr std::array kReferences = std::to_array<Reference>({
    {'t', 0, "\x02"},
    {'f', 0, "\x04"},
    {'m', 0, "\x06"},
    {'p', 0, "\x08"},
    {'e', 0, "\x14"},
    {'o', 0, "\x17"},
    {'u', 0, "\x1a"},
    {'n', 0, "\x23"},
    {'D', 0, "\x30"},
    {'s', 2, "\x00\x1a\x23\x01"sv},    // ResolutionScope
    {'y', 2, "\x02\x01\x1b"},          // TypeDefOrRef
    {'r', 3, "\x02\x01\x1a\x06\x1b"},  // MemberRefParent
    {'c', 2, "\x04\x08\x17"},          // HasConstant
    {'a', 5,                           // HasCustomAttribute
     "\x06\x04\x01\x02\x08\x09\x0a\x00\x0e\x17\x14\x11\x1a\x1b\x20\x23\x26\x27\x28\x2a\x2c\x2b"sv},
    {'A', 3, "\x06\x0a"},      // CustomAttributeType
    {'l', 1, "\x04\x08"},      // HasFieldMarshal
    {'d', 2, "\x02\x06\x20"},  // HasDeclSecurity
    {'h', 1, "\x14\x17"},      // HasSemantics
    {'M', 1, "\x06\x0a"},      // MethodDefOrRef
    {'w', 1, "\x04\x06"},      // MemberForwarded
    {'i', 2, "\x26\x23\x27"},  // Implementation
});

}  // namespace

uint32_t read_compressed(QuietByteReader& reader) {
  const uint8_t first = reader.u8();
  if (first < 0x80) return first;
  uint32_t value = first & 0x3f;
  for (int left = first < 0xc0 ? 1 : 3; left > 0; --left) value = value << 8 | reader.u8();
  return value;
}

Metadata::Metadata(Bytes root) {
  QuietByteReader reader(root);
  if (as_text(reader.take(4)) != "BSJB") return;
  reader.skip(8);
  reader.skip(uint64_t{reader.u32()} + 2);  // the version, as text, and flags
  Bytes tables;
  for (uint16_t left = reader.u16(); left > 0 && reader.ok(); --left) {
    const uint32_t offset = reader.u32();
    const Bytes stream = slice_or_empty(root, offset, reader.u32());
    const std::string_view name = reader.c_string();
    reader.skip(-reader.position() % 4);
    if (name == "#~") tables = stream;
    if (name == "#Strings") strings_ = stream;
    if (name == "#Blob") blobs_ = stream;
    if (name == "#Pdb") pdb_id_ = slice_or_empty(stream, 0, 16);
  }
  read_tables(tables);
}

void Metadata::read_tables(Bytes stream) {
  QuietByteReader reader(stream);
  reader.skip(6);
  wide_heaps_ = reader.u8();
  reader.skip(1);
  const uint64_t present = reader.u64();
  reader.skip(8);
  for (size_t table = 0; table < kTableCount; ++table) {
    if (present >> table & 1) row_counts_[table] = reader.u32();
  }
  for (size_t table = 0; table < kColumns.size(); ++table) {
    for (const char kind : kColumns[table]) row_bytes_[table] += column_bytes(kind);
    tables_[table] = reader.take_array(row_counts_[table], row_bytes_[table]);
  }
}

size_t Metadata::column_bytes(char kind) const {
  if (kind == '2' || kind == '4') return kind - '0';
  if (const size_t heap = "SGB"sv.find(kind); heap != std::string_view::npos) {
    return wide_heaps_ >> heap & 1 ? 4 : 2;
  }
  const Reference& reference = *std::ranges::find(kReferences, kind, &Reference::kind);
  const auto is_large = [&](char table) { return row_counts_[table] >> (16 - reference.tag_bits); };
  return std::ranges::any_of(reference.tables, is_large) ? 4 : 2;
}

uint32_t Metadata::cell(Table table, uint32_t row, size_t column) const {
  QuietByteReader reader(tables_[table]);
  reader.skip((uint64_t{row} - 1) * row_bytes_[table]);
  for (const char kind : kColumns[table].substr(0, column)) reader.skip(column_bytes(kind));
  return column_bytes(kColumns[table][column]) == 2 ? reader.u16() : reader.u32();
}

uint32_t Metadata::last_row_up_to(Table table, size_t column, uint32_t value) const {
  uint32_t row = 0;
  for (uint32_t step = std::bit_floor(row_count(table)); step != 0; step /= 2) {
    if (row + step <= row_count(table) && cell(table, row + step, column) <= value) row += step;
  }
  return row;
}

std::string_view Metadata::text(uint32_t offset) const {
  return text_before_nul(strings_.subspan(std::min<size_t>(offset, strings_.size())));
}

Bytes Metadata::blob(uint32_t offset) const {
  QuietByteReader reader(blobs_);
  reader.seek(offset);
  return reader.take(read_compressed(reader));
}

}  // namespace sonde::dotnet
