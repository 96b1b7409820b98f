#pragma once

#include "object/object_file.h"
#include "runtimes/go/function_table.h"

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

using ElfHandle = std::unique_ptr<Elf, int (*)(Elf*)>;

class ElfFile final : public ObjectFile {
 public:
  // Throws if the content is not a usable ELF file.
  ElfFile(Blob content, std::string path);

  const std::string& build_id() const override { return build_id_; }
  std::string debug_id() const override;
  std::string_view arch_name() const override;
  bool is_program() const override;
  bool is_debug_only() const override;
  bool has_debug_info() const override;
  std::string_view symbol_names() const override;
  ElfAddress end_address() const override;
  std::optional<Variable> variable_at(ElfAddress address) const override;
  std::optional<ElfAddress> exported_address(std::string_view name) const override;
  ElfAddress base_address() const override;
  std::vector<CodeSegment> code_segments() const override;
  std::optional<ElfAddress> address_of_mapping(FileOffset offset, uint64_t size) const override;
  Bytes bytes_from(ElfAddress address) const override;
  std::unique_ptr<BinaryCfi> open_cfi(std::function<SharedObject()> find_debug_file) const override;

  uint16_t machine() const { return machine_; }
  bool is_64_bit() const { return is_64_bit_; }
  ElfAddress entry_point() const { return entry_point_; }
  const std::vector<ElfSection>& sections() const { return sections_; }
  const std::vector<ElfSegment>& segments() const { return segments_; }
  // True if the section headers are cut off or malformed. The file can still run.
  bool has_damaged_sections() const { return has_damaged_sections_; }
  // Null unless the file holds the section's content.
  const ElfSection* section(std::string_view name) const;
  // By its ELF index, which counts from 1. Null if there is none.
  const ElfSection* section_at(size_t index) const {
    return index - 1 < sections_.size() ? &sections_[index - 1] : nullptr;
  }

  // Nothing unless it is a Go binary whose table we can read. It refers to this file.
  std::optional<go::FunctionTable> find_go_functions() const;
  // libelf's handles are not thread-safe, so each user gets its own.
  ElfHandle open_handle() const;

 private:
  std::optional<ElfAddress> address_of_whole_code(uint64_t mapped_bytes) const;
  void read_segments(Elf* elf);
  void read_sections(Elf* elf);
  void read_build_id();

  uint16_t machine_ = 0;
  bool is_64_bit_ = false;
  bool has_damaged_sections_ = false;
  ElfAddress entry_point_;
  std::vector<ElfSection> sections_;
  std::vector<ElfSegment> segments_;
  std::string build_id_;
};

using SharedElf = std::shared_ptr<const ElfFile>;

// Null if `file` is null, or in another format.
inline SharedElf as_elf(const SharedObject& file) {
  return std::dynamic_pointer_cast<const ElfFile>(file);
}

}  // namespace sonde
