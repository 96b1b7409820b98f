#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/blob.h"
#include "base/file.h"

struct Elf;

namespace sonde {

struct ElfSection {
  size_t index = 0;
  std::string name;
  uint32_t type = 0;
  uint64_t flags = 0;
  ElfAddress address;
  uint64_t size = 0;
  uint32_t link = 0;
  uint64_t entry_size = 0;
  Bytes bytes;  // as stored, so perhaps compressed; empty if the file holds none
};

struct ElfSegment {
  uint32_t type = 0;
  bool executable = false;
  FileOffset offset;
  ElfAddress address;
  uint64_t file_size = 0;
  uint64_t memory_size = 0;
};

struct EndElf {
  void operator()(Elf* elf) const;
};
using ElfHandle = std::unique_ptr<Elf, EndElf>;

// An ELF file, held in memory so that it outlives its path. It never changes, so threads may
// share it.
class ElfFile {
 public:
  // Both throw if the content is not a usable ELF file.
  ElfFile(Blob content, std::string path);
  static std::shared_ptr<const ElfFile> read(int fd, std::string path);
  // Null if the file is missing or unusable.
  static std::shared_ptr<const ElfFile> try_open(const std::string& path);

  const std::string& path() const { return path_; }
  Bytes bytes() const { return content_.bytes(); }
  uint16_t machine() const { return machine_; }
  bool is_64_bit() const { return is_64_bit_; }
  ElfAddress entry_point() const { return entry_point_; }
  const std::vector<ElfSection>& sections() const { return sections_; }
  const std::vector<ElfSegment>& segments() const { return segments_; }
  // True if the section headers are cut off or malformed. The file can still run.
  bool has_damaged_sections() const { return has_damaged_sections_; }

  // True if it describes code that it does not hold, as a separate debug file does.
  bool is_debug_only() const;

  // In hex; empty if there is none.
  const std::string& build_id() const { return build_id_; }
  // The address that module offsets count from.
  ElfAddress base_address() const;
  // The address that `offset` gets when `size` bytes from there are mapped as code.
  std::optional<ElfAddress> address_of_mapping(FileOffset offset, uint64_t size) const;
  // The bytes from `address` to the end of its segment.
  Bytes bytes_from(ElfAddress address) const;
  // Null unless the file holds the section's content.
  const ElfSection* section(std::string_view name) const;

  // libelf's handles are not thread-safe, so each user gets its own.
  ElfHandle open_handle() const;
  // The file at `path()`, if that is still this one.
  UniqueFd reopen() const;

 private:
  std::optional<ElfAddress> address_of_whole_code(uint64_t mapped_bytes) const;
  void read_segments(Elf* elf);
  void read_sections(Elf* elf);
  void read_build_id();

  Blob content_;
  std::string path_;
  std::string file_identity_;
  uint16_t machine_ = 0;
  bool is_64_bit_ = false;
  bool has_damaged_sections_ = false;
  ElfAddress entry_point_;
  std::vector<ElfSection> sections_;
  std::vector<ElfSegment> segments_;
  std::string build_id_;
};

using SharedElf = std::shared_ptr<const ElfFile>;

}  // namespace sonde
