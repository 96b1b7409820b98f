#include "object/elf_file.h"

#include <gelf.h>

#include <algorithm>

#include "base/build_id.h"
#include "base/error.h"
#include "object/debug_id.h"
#include "object/debug_section.h"

namespace sonde {
namespace {

// The first that is defined, and for which `matches(symbol, names)`.
template <class Matches>
std::optional<ObjectFile::Variable> find_symbol(const ElfFile& file, std::string_view table_name,
                                                Matches matches) {
  const ElfSection* table = file.is_64_bit() ? file.section(table_name) : nullptr;
  const ElfSection* names = table ? file.section_at(table->link) : nullptr;
  for (size_t at = 0; names && at + sizeof(Elf64_Sym) <= table->bytes.size();
       at += sizeof(Elf64_Sym)) {
    const auto symbol = load_unaligned<Elf64_Sym>(&table->bytes[at]);
    if (symbol.st_shndx == SHN_UNDEF || !matches(symbol, names->bytes)) continue;
    const Bytes name = names->bytes.subspan(std::min<size_t>(symbol.st_name, names->bytes.size()));
    return {{text_before_nul(name), {{symbol.st_value}, {symbol.st_value + symbol.st_size}}}};
  }
  return std::nullopt;
}

}  // namespace

ElfFile::ElfFile(Blob content, std::string path) : ObjectFile(std::move(content), std::move(path)) {
  const ElfHandle elf = open_handle();
  GElf_Ehdr header;
  if (!as_text(bytes()).starts_with(ELFMAG)) fail("it is not an ELF file");
  if (!elf || !gelf_getehdr(elf.get(), &header)) fail("its ELF header is corrupt");
  if (header.e_ident[EI_DATA] != ELFDATA2LSB) fail("it is big-endian");
  machine_ = header.e_machine;
  is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;
  entry_point_ = {header.e_entry};
  read_segments(elf.get());
  read_sections(elf.get());
  if (header.e_shoff != 0 && sections_.empty()) has_damaged_sections_ = true;
  read_build_id();
}

ElfHandle ElfFile::open_handle() const {
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  // The pages are a private copy, so it would do no harm if libelf wrote to them.
  char* image = const_cast<char*>(as_text(bytes()).data());
  return {elf_memory(image, bytes().size()), elf_end};
}

void ElfFile::read_segments(Elf* elf) {
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(elf, index, &header); ++index) {
    segments_.push_back({header.p_type,
                         (header.p_flags & PF_X) != 0,
                         {header.p_offset},
                         {header.p_vaddr},
                         header.p_filesz,
                         header.p_memsz});
  }
}

void ElfFile::read_sections(Elf* elf) {
  size_t names_index = 0;
  if (elf_getshdrstrndx(elf, &names_index) != 0) return;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section; section = elf_nextscn(elf, section)) {
    GElf_Shdr header{};
    const char* name =
        gelf_getshdr(section, &header) ? elf_strptr(elf, names_index, header.sh_name) : nullptr;
    const uint64_t stored_size = header.sh_type == SHT_NOBITS ? 0 : header.sh_size;
    const Bytes stored = slice_or_empty(bytes(), header.sh_offset, stored_size);
    if (!name || stored.size() != stored_size) has_damaged_sections_ = true;
    sections_.push_back({elf_ndxscn(section), name ? name : "", header.sh_type, header.sh_flags,
                         ElfAddress{header.sh_addr}, header.sh_size, header.sh_link,
                         header.sh_entsize, stored});
  }
}

// A debug file's program headers describe the original, so its sections come first.
void ElfFile::read_build_id() {
  for (const ElfSection& section : sections_) {
    if (build_id_.empty() && section.type == SHT_NOTE) build_id_ = build_id_in_notes(section.bytes);
  }
  for (const ElfSegment& segment : segments_) {
    if (build_id_.empty() && segment.type == PT_NOTE) {
      build_id_ =
          build_id_in_notes(slice_or_empty(bytes(), segment.offset.value, segment.file_size));
    }
  }
}

std::string ElfFile::debug_id() const {
  if (!build_id_.empty()) return debug_id_from_build_id(build_id_);
  const ElfSection* text = section(".text");
  return debug_id_from_code(text ? text->bytes : Bytes());
}

std::string_view ElfFile::arch_name() const {
  switch (machine_) {
    case EM_X86_64: return "x86_64";
    case EM_386: return "i686";
    case EM_AARCH64: return "aarch64";
    default: return "";
  }
}

bool ElfFile::is_program() const {
  return base_address().value != 0 ||
         std::ranges::count(segments_, PT_INTERP, &ElfSegment::type) != 0;
}

bool ElfFile::has_debug_info() const { return has_debug_section(*this, ".debug_info"); }

std::string_view ElfFile::symbol_names() const {
  const ElfSection* names = section(".symtab") ? section(".strtab") : nullptr;
  return names ? as_text(names->bytes) : "";
}

std::optional<ElfAddress> ElfFile::exported_address(std::string_view name) const {
  const auto found = find_symbol(*this, ".dynsym", [&](const Elf64_Sym& symbol, Bytes names) {
    return text_before_nul(slice_or_empty(names, symbol.st_name, name.size() + 1)) == name;
  });
  return found ? std::optional(found->range.begin) : std::nullopt;
}

std::optional<ObjectFile::Variable> ElfFile::variable_at(ElfAddress address) const {
  const auto holds_it = [&](const Elf64_Sym& symbol, Bytes /*names*/) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
           address.value - symbol.st_value < symbol.st_size;
  };
  return find_symbol(*this, section(".symtab") ? ".symtab" : ".dynsym", holds_it);
}

std::optional<go::FunctionTable> ElfFile::find_go_functions() const {
  if (!section(".go.buildinfo")) return std::nullopt;
  std::vector<go::FunctionTable::Segment> loaded;
  for (const ElfSegment& segment : segments_) {
    if (segment.type == PT_LOAD) loaded.push_back({segment.address, bytes_from(segment.address)});
  }
  return go::FunctionTable::find_in(std::move(loaded));
}

ElfAddress ElfFile::end_address() const {
  ElfAddress end;
  for (const ElfSegment& segment : segments_) {
    if (segment.type == PT_LOAD) end = std::max(end, segment.address + segment.memory_size);
  }
  return end;
}

std::vector<CodeSegment> ElfFile::code_segments() const {
  std::vector<CodeSegment> code;
  for (const ElfSegment& segment : segments_) {
    if (segment.type != PT_LOAD || !segment.executable) continue;
    code.push_back({segment.offset, segment.address, segment.file_size, segment.memory_size});
  }
  return code;
}

ElfAddress ElfFile::base_address() const {
  const auto first = std::ranges::find(segments_, uint32_t{PT_LOAD}, &ElfSegment::type);
  return first == segments_.end() ? ElfAddress() : first->address;
}

bool ElfFile::is_debug_only() const {
  return std::ranges::any_of(sections_, [](const ElfSection& section) {
    return section.name == ".text" && section.type == SHT_NOBITS;
  });
}

// A debug file keeps the addresses of the segments, but not their offsets. A mapping of all the
// code can still be told by its size.
std::optional<ElfAddress> ElfFile::address_of_whole_code(uint64_t mapped_bytes) const {
  for (const uint64_t page_bytes : {4 * kKiB, 16 * kKiB, 64 * kKiB}) {
    for (const CodeSegment& segment : code_segments()) {
      const uint64_t into_page = segment.address.value % page_bytes;
      const uint64_t spare_bytes = mapped_bytes - (into_page + segment.memory_size);
      if (spare_bytes < page_bytes) return ElfAddress{segment.address.value - into_page};
    }
  }
  return std::nullopt;
}

// lld and mold let segments share a page of the file, at different addresses. Of those that the
// mapping touches, the executable one is meant.
std::optional<ElfAddress> ElfFile::address_of_mapping(FileOffset offset, uint64_t size) const {
  if (is_debug_only()) return address_of_whole_code(size);
  for (const bool must_be_executable : {true, false}) {
    for (const ElfSegment& segment : segments_) {
      if (segment.type == PT_LOAD && (segment.executable || !must_be_executable) &&
          offset < segment.offset + segment.memory_size && segment.offset < offset + size) {
        return segment.address + (offset - segment.offset);
      }
    }
  }
  // The files that `perf inject` makes for generated code may have no segments.
  const ElfSection* text = section(".text");
  return text && segments_.empty() ? std::optional(text->address) : std::nullopt;
}

Bytes ElfFile::bytes_from(ElfAddress address) const {
  for (const ElfSegment& segment : segments_) {
    const uint64_t skipped = address - segment.address;
    if (segment.type == PT_LOAD && skipped < segment.file_size) {
      return slice_or_empty(bytes(), segment.offset.value + skipped, segment.file_size - skipped);
    }
  }
  return {};
}

const ElfSection* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &ElfSection::name);
  return found == sections_.end() || found->bytes.empty() ? nullptr : &*found;
}

}  // namespace sonde
