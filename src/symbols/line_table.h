#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"

namespace sonde {

// One unit's table in .debug_line. libdw builds and sorts all of its rows to give a single one, or
// a file's name, which took more time and memory than the rest of a recording. This keeps only a
// place to resume from, every few rows.
class LineTable {
 public:
  struct Sections {
    Bytes line;
    Bytes line_str;
    Bytes str;
  };
  struct Row {
    uint64_t address = 0;
    uint32_t file = 1;
    uint32_t line = 1;
    bool ends_sequence = false;
  };

  LineTable(const Sections& sections, uint64_t offset);

  // Relative to the unit's directory, unless it is absolute. Empty if there is no such file.
  std::string path_of(uint64_t file_number) const;
  std::optional<Row> find(ElfAddress address);
  // If so, look-ups fail.
  bool is_damaged() const { return is_damaged_; }

 private:
  // A file or a directory.
  struct Entry {
    std::string_view name;
    uint64_t directory = 0;
  };
  struct Stretch {
    Range<uint64_t> addresses;
    Row first;
    size_t position;  // in the program, after that row
  };

  void read_header(const Sections& sections, uint64_t offset);
  static std::vector<Entry> read_entries(ByteReader& reader, const Sections& sections,
                                         bool has_long_offsets);
  // Returns false if the program ends first.
  bool advance(ByteReader& reader, Row& row) const;
  std::vector<Stretch> list_stretches() const;

  std::vector<Entry> directories_;
  std::vector<Entry> files_;
  Bytes program_;
  Bytes operand_counts_;  // of each standard opcode, from 1 on
  uint8_t instruction_bytes_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 1;
  std::optional<std::vector<Stretch>> stretches_;
  bool is_damaged_ = false;
};

}  // namespace sonde
