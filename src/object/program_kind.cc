#include "object/program_kind.h"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "base/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "object/elf_file.h"

namespace sonde {
namespace {

// The loader ignores LD_PRELOAD in a program that gains privileges.
bool gains_privileges(const std::string& path) {
  struct stat file {};
  struct statvfs file_system {};
  if (stat(path.c_str(), &file) != 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
      (statvfs(path.c_str(), &file_system) == 0 && (file_system.f_flag & ST_NOSUID))) {
    return false;
  }
  return ((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) && file.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

std::string behind_scripts(std::string path) {
  constexpr int kMostScripts = 4;
  for (int depth = 0; depth < kMostScripts; ++depth) {
    const UniqueFd file = open_regular_file(path);
    const std::string start = file ? read_at(file.get(), 0, 256) : "";
    if (!start.starts_with("#!")) break;
    std::string_view line = trim(std::string_view(start).substr(2, start.find('\n') - 2));
    path = take_word(line);
  }
  return path;
}

ProgramKind::Loading loading_of(const ElfFile& file) {
  using enum ProgramKind::Loading;
  if (!file.is_64_bit() || file.machine() != elf_machine(kHostArch)) return kOtherMachine;
  const auto segment = std::ranges::find(file.segments(), PT_INTERP, &ElfSegment::type);
  if (segment == file.segments().end()) {
    return base_name(resolve_links(file.path())).starts_with("ld-") ? kUsual : kStatic;
  }
  const Bytes loader = slice_or_empty(file.bytes(), segment->offset.value, segment->file_size);
  return contains(as_text(loader), "musl") ? kOtherLibc : kUsual;
}

void look_at_symbol(std::string_view name, bool is_defined, ProgramKind& kind) {
  constexpr std::array<std::string_view, 6> kAllocators = {
      "malloc", "je_malloc", "_rjem_malloc", "mi_malloc", "mi_malloc_aligned", "tc_malloc"};
  if (is_defined && std::ranges::count(kAllocators, name) != 0 && kind.own_allocator != "malloc") {
    kind.own_allocator = name;
  }
  if (name == "__asan_init") kind.sanitizer = "AddressSanitizer";
  if (name == "__msan_init") kind.sanitizer = "MemorySanitizer";
  if (name == "__lsan_init" && kind.sanitizer.empty()) kind.sanitizer = "LeakSanitizer";
  // Programs from `sonde cc` define __tsan_init too, but not __tsan_on_report.
  if (name == (is_defined ? "__tsan_on_report" : "__tsan_init")) kind.sanitizer = "ThreadSanitizer";
}

void look_at_symbols(const ElfFile& file, ProgramKind& kind) {
  for (const ElfSection& table : file.sections()) {
    if (table.type != SHT_SYMTAB && table.type != SHT_DYNSYM) continue;
    const ElfSection* names = file.section_at(table.link);
    if (!names) continue;
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= table.bytes.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = load_unaligned<Elf64_Sym>(&table.bytes[at]);
      // Most names are mangled ("_Z..."), and none of those matters here.
      const size_t name_offset = symbol.st_name;
      if (name_offset + 2 >= names->bytes.size() || names->bytes[name_offset + 1] == 'Z') continue;
      look_at_symbol(text_before_nul(names->bytes.subspan(symbol.st_name)),
                     symbol.st_shndx != SHN_UNDEF, kind);
    }
  }
  if (file.section(".go.buildinfo")) kind.own_allocator = "Go";
}

}  // namespace

ProgramKind classify_program(const std::string& path) {
  ProgramKind kind{behind_scripts(path)};
  if (const SharedElf file = as_elf(ObjectFile::try_open(kind.path))) {
    kind.loading = loading_of(*file);
    if (file->is_64_bit()) look_at_symbols(*file, kind);
  }
  if (gains_privileges(kind.path)) kind.loading = ProgramKind::Loading::kPrivileged;
  return kind;
}

}  // namespace sonde
