#include "symbols/dwarf_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/file_cache.h"
#include "object/debug_section.h"

namespace sonde {
namespace {

// What names, lines and inlined calls need. Locations and macros are often half of the whole.
constexpr std::array kNeededSections = {".debug_info",        ".debug_abbrev", ".debug_line",
                                        ".debug_line_str",    ".debug_str",    ".debug_addr",
                                        ".debug_str_offsets", ".debug_ranges", ".debug_rnglists"};

bool has_compressed_dwarf(const ElfFile& file) {
  return std::ranges::any_of(
      kNeededSections, [&](const char* name) { return DebugSection(file, name).is_compressed(); });
}

// libdw would inflate every section, with zlib, and before 0.189 it cannot read zstd at all. This
// gives it an ELF file of just the needed sections, already plain.
Blob plain_dwarf_image(const ElfFile& file) {
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> headers(1);
  std::vector<DebugSection> sections;
  size_t size = sizeof(Elf64_Ehdr);
  const auto add_header = [&](std::string_view name, uint32_t type) -> Elf64_Shdr& {
    headers.push_back(
        {.sh_name = static_cast<uint32_t>(names.size()), .sh_type = type, .sh_offset = size});
    names.append(name).push_back('\0');
    return headers.back();
  };
  for (const char* name : kNeededSections) {
    const DebugSection section(file, name);
    if (!section.exists()) continue;
    sections.push_back(section);
    size += add_header(name, SHT_PROGBITS).sh_size = section.plain_size();
  }
  Elf64_Shdr& names_header = add_header(".shstrtab", SHT_STRTAB);
  size += names_header.sh_size = names.size();
  size += -size % alignof(Elf64_Shdr);

  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = file.machine(),
      .e_version = EV_CURRENT,
      .e_shoff = size,
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(headers.size()),
      .e_shstrndx = static_cast<uint16_t>(headers.size() - 1)};
  Blob image = Blob::zeroed(size + headers.size() * sizeof(Elf64_Shdr));
  const std::span<uint8_t> bytes = image.writable();
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memcpy(&bytes[names_header.sh_offset], names.data(), names.size());
  std::memcpy(&bytes[size], headers.data(), headers.size() * sizeof(Elf64_Shdr));
  for (size_t i = 0; i < sections.size(); ++i) {
    sections[i].copy_plain_to(bytes.subspan(headers[i + 1].sh_offset, headers[i + 1].sh_size));
  }
  return image;
}

// Inflating is most of what it costs to name a few addresses in a large library.
SharedElf with_plain_dwarf(const ElfFile& file) {
  constexpr size_t kLeastWorthCachingBytes = 256 * kKiB;
  const FileCache cache;
  const std::string key =
      fmt::format("dwarf{}-{}-{}", kNeededSections.size(), file.build_id(), file.identity());
  std::optional<Blob> image = cache.load(key);
  if (!image) {
    image = plain_dwarf_image(file);
    if (image->size() >= kLeastWorthCachingBytes && !file.identity().empty()) {
      cache.store(key, image->bytes());
    }
  }
  return std::make_shared<ElfFile>(std::move(*image), file.path());
}

}  // namespace

DwarfFile::DwarfFile(SharedElf file, SharedElf supplement) : file_(std::move(file)) {
  // Drop the link, or libdw would take any file that has the supplement's name.
  const bool lacks_supplement = !supplement && read_supplement_link(*file_);
  if (lacks_supplement || has_compressed_dwarf(*file_)) file_ = with_plain_dwarf(*file_);
  // libdw looks for .dwo and .dwp files beside the binary only if it has the binary's descriptor.
  fd_ = file_->reopen();
  elf_ = fd_ ? ElfHandle(elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr), elf_end)
             : file_->open_handle();
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (!dwarf_) fail("{}", dwarf_errmsg(-1));
  if (!supplement) return;
  try {
    supplement_ = std::make_unique<DwarfFile>(std::move(supplement), nullptr);
    dwarf_setalt(get(), supplement_->get());
  } catch (const Error&) {
    supplement_.reset();  // lines are still right without it
  }
}

}  // namespace sonde
