#include "object/plt_stubs.h"

#include "base/hash_map.h"
#include "object/elf_tables.h"

namespace sonde {
namespace {

// By the address of the GOT slot that each fills.
HashMap<ElfAddress, PltStub> read_got_targets(const ElfFile& file) {
  const ElfHandle elf = file.open_handle();
  HashMap<ElfAddress, PltStub> targets;
  for (const ElfSection& section : file.sections()) {
    Elf_Data* relocations = section.type == SHT_RELA ? data_of(elf, &section) : nullptr;
    if (!relocations) continue;
    const ElfSection* symbols = file.section_at(section.link);
    Elf_Data* symbol_data = data_of(elf, symbols);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); ++i) {
      const auto symbol_index = static_cast<int>(GELF_R_SYM(relocation.r_info));
      const uint32_t type = GELF_R_TYPE(relocation.r_info);
      GElf_Sym symbol;
      if (symbol_index != 0 && symbol_data && gelf_getsym(symbol_data, symbol_index, &symbol)) {
        targets[{relocation.r_offset}].name = symbol_name(file, *symbols, symbol);
      } else if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
        targets[{relocation.r_offset}].resolver = {static_cast<uint64_t>(relocation.r_addend)};
      }
    }
  }
  return targets;
}

// jmp *slot(%rip), perhaps after an endbr64 or other preamble.
std::optional<ElfAddress> got_slot_of_x86_64_stub(Bytes stub, ElfAddress address) {
  constexpr size_t kJumpBytes = 6;
  const size_t at = as_text(stub).find("\xff\x25");
  if (at == std::string_view::npos || at + kJumpBytes > stub.size()) return std::nullopt;
  return address + at + kJumpBytes + load_unaligned<int32_t>(&stub[at + 2]);
}

// adrp x16, page; ldr x17, [x16, offset]
std::optional<ElfAddress> got_slot_of_aarch64_stub(Bytes stub, ElfAddress address) {
  for (size_t at = 0; at + 8 <= stub.size(); at += 4) {
    const auto adrp = load_unaligned<uint32_t>(&stub[at]);
    const auto ldr = load_unaligned<uint32_t>(&stub[at + 4]);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) continue;
    const uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    const int64_t distance = static_cast<int64_t>(pages << 43) >> 31;
    return ElfAddress{(address.value + at) & ~uint64_t{0xfff}} + distance +
           uint64_t{ldr >> 10 & 0xfff} * 8;
  }
  return std::nullopt;
}

// Linkers seldom fill in the entry size. A stub that is only a jump takes 8 bytes.
size_t plt_stub_bytes(const ElfSection& section) {
  const std::string_view code = as_text(section.bytes);
  const bool is_bare_jump = code.starts_with("\xff\x25") && code.size() >= 8 && code[6] != '\x68';
  return is_bare_jump ? 8 : section.entry_size == 24 ? 24 : 16;
}

}  // namespace

std::vector<PltStub> find_plt_stubs(const ElfFile& file) {
  std::vector<PltStub> stubs;
  if (file.machine() != EM_X86_64 && file.machine() != EM_AARCH64) return stubs;
  const auto got_slot_of =
      file.machine() == EM_X86_64 ? got_slot_of_x86_64_stub : got_slot_of_aarch64_stub;
  const HashMap<ElfAddress, PltStub> targets = read_got_targets(file);
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const ElfSection* section = file.section(name);
    if (!section) continue;
    const size_t stub_bytes = plt_stub_bytes(*section);
    for (size_t at = 0; at + stub_bytes <= section->bytes.size(); at += stub_bytes) {
      const ElfAddress address = section->address + at;
      const auto slot = got_slot_of(section->bytes.subspan(at, stub_bytes), address);
      const auto target = slot ? targets.find(*slot) : targets.end();
      if (target == targets.end()) continue;
      stubs.emplace_back(target->second).range = {address, address + stub_bytes};
    }
  }
  return stubs;
}

}  // namespace sonde
