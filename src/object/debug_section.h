#pragma once

#include "base/decompress.h"
#include "object/elf_file.h"

namespace sonde {

// The content of a debug section, which the file may hold compressed with zlib or zstd.
class DebugSection {
 public:
  // Finds ".debug_x" also under its old compressed name, ".zdebug_x". Throws if it is corrupt.
  DebugSection(const ElfFile& file, std::string_view name);

  bool exists() const { return !stored_.empty(); }
  bool is_compressed() const { return compression_.has_value(); }
  size_t plain_size() const { return plain_size_; }
  void copy_plain_to(std::span<uint8_t> target) const;
  Blob plain_copy() const;

 private:
  Bytes stored_;
  size_t plain_size_ = 0;
  std::optional<Compression> compression_;
};

bool has_debug_section(const ElfFile& file, std::string_view name);

// Names the file to which dwz moved what several debug files share.
struct SupplementLink {
  std::string path;
  std::string id;  // in hex
};
std::optional<SupplementLink> read_supplement_link(const ElfFile& file);
// The id by which others link to `file`.
std::string supplement_id_of(const ElfFile& file);

// The small ELF file that some distributions pack into .gnu_debugdata. Null if there is none.
SharedElf unpack_mini_debug_info(const ElfFile& file);

}  // namespace sonde
