#pragma once

#include <array>
#include <string>

#include "base/byte_reader.h"

namespace sonde::dotnet {

// A number of 1, 2 or 4 bytes, as signatures and debug information have them.
uint32_t read_compressed(QuietByteReader& reader);

// The tables and heaps of an assembly or of a portable PDB, as in ECMA-335. They are not trusted:
// what is damaged reads as 0 or as empty.
class Metadata {
 public:
  enum Table : uint8_t {
    kTypeDef = 0x02,
    kMethodDef = 0x06,
    kNestedClass = 0x29,
    kDocument = 0x30,
    kMethodDebugInformation = 0x31,
  };

  explicit Metadata(Bytes root);

  uint32_t row_count(Table table) const { return row_counts_[table]; }
  // Rows count from 1.
  uint32_t cell(Table table, uint32_t row, size_t column) const;
  // The last row whose cell is at most `value`, in a column that is sorted. 0 if there is none.
  uint32_t last_row_up_to(Table table, size_t column, uint32_t value) const;

  std::string_view text(uint32_t offset) const;
  Bytes blob(uint32_t offset) const;
  // Empty unless it is a PDB.
  Bytes pdb_id() const { return pdb_id_; }

 private:
  static constexpr size_t kTableCount = 64;

  void read_tables(Bytes stream);
  size_t column_bytes(char kind) const;

  Bytes strings_, blobs_, pdb_id_;
  uint8_t wide_heaps_ = 0;
  std::array<uint32_t, kTableCount> row_counts_{};
  std::array<size_t, kTableCount> row_bytes_{};
  std::array<Bytes, kTableCount> tables_;
};

}  // namespace sonde::dotnet
