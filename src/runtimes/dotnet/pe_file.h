#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/byte_reader.h"

namespace sonde::dotnet {

// The container of an assembly. Its addresses count from where it is loaded.
class PeFile {
 public:
  explicit PeFile(Bytes file);

  // To the end of the section. Empty if none holds the address.
  Bytes bytes_from(uint32_t address) const;
  // For an address and a size, which `reader` has next.
  Bytes read_part(QuietByteReader& reader) const;
  std::optional<uint32_t> address_of(uint64_t file_offset) const;

  Bytes metadata() const { return part_of_cli_header(8); }
  Bytes ready_to_run_header() const { return part_of_cli_header(64); }

 private:
  struct Section {
    std::array<char, 8> name;
    uint32_t memory_size, address, file_size, file_offset;
    std::array<uint32_t, 4> unused;
  };

  Bytes part_of_cli_header(size_t offset) const;

  Bytes file_;
  std::vector<Section> sections_;
  Bytes cli_header_;
};

bool is_precompiled_assembly(const std::string& path);

}  // namespace sonde::dotnet
