#include "symbols/elf_source.h"

#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "object/debug_section.h"
#include "symbols/dwarf_index.h"
#include "symbols/symbol_table.h"
#include "unwind/code_map.h"

namespace sonde {
namespace {

// Null if there is none.
const ElfSection* section_at(const ElfFile& file, size_t index) {
  return index - 1 < file.sections().size() ? &file.sections()[index - 1] : nullptr;
}

Elf_Data* data_of(const ElfHandle& elf, const ElfSection* section) {
  if (!section || section->bytes.empty()) return nullptr;
  return elf_getdata(elf_getscn(elf.get(), section->index), nullptr);
}

std::string_view symbol_name(const ElfFile& file, const ElfSection& symbols,
                             const GElf_Sym& symbol) {
  const ElfSection* strings = section_at(file, symbols.link);
  if (!strings || symbol.st_name >= strings->bytes.size()) return {};
  return text_before_nul(strings->bytes.subspan(symbol.st_name));
}

// An old version of a symbol is kept only for old programs, as glibc keeps "cfree" for "free".
uint8_t rank_of(const GElf_Sym& symbol, std::string_view name, GElf_Versym version) {
  constexpr GElf_Versym kHiddenVersion = 0x8000;
  const bool is_old = (version & kHiddenVersion) || (contains(name, "@") && !contains(name, "@@"));
  const int binding = GELF_ST_BIND(symbol.st_info);
  return is_old || binding == STB_WEAK ? 0 : binding == STB_LOCAL ? 1 : 2;
}

// By the address of the GOT slot that each fills.
HashMap<ElfAddress, std::string_view> read_got_targets(const ElfFile& file,
                                                       const SymbolTable& functions) {
  const ElfHandle elf = file.open_handle();
  HashMap<ElfAddress, std::string_view> targets;
  for (const ElfSection& section : file.sections()) {
    Elf_Data* relocations = section.type == SHT_RELA ? data_of(elf, &section) : nullptr;
    const ElfSection* symbols = section_at(file, section.link);
    Elf_Data* symbol_data = relocations ? data_of(elf, symbols) : nullptr;
    GElf_Rela relocation;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); ++i) {
      const auto symbol_index = static_cast<int>(GELF_R_SYM(relocation.r_info));
      const uint32_t type = GELF_R_TYPE(relocation.r_info);
      GElf_Sym symbol;
      if (symbol_index != 0 && symbol_data && gelf_getsym(symbol_data, symbol_index, &symbol)) {
        targets[{relocation.r_offset}] = symbol_name(file, *symbols, symbol);
      } else if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
        const SymbolTable::Entry* resolver = functions.find(relocation.r_addend);
        if (resolver) targets[{relocation.r_offset}] = resolver->name;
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

// Adds the code symbols of .symtab, or else of .dynsym. Their names point into `file`.
void add_elf_symbols(const ElfFile& file, SymbolTable& table) {
  const ElfSection* full = file.section(".symtab");
  const ElfSection* symbols = full ? full : file.section(".dynsym");
  const ElfHandle elf = file.open_handle();
  Elf_Data* data = data_of(elf, symbols);
  Elf_Data* versions = full ? nullptr : data_of(elf, file.section(".gnu.version"));
  GElf_Sym symbol;
  for (int i = 0; data && gelf_getsym(data, i, &symbol); ++i) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    const ElfSection* home = section_at(file, symbol.st_shndx);
    if (!home || !(home->flags & SHF_EXECINSTR) ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)) {
      continue;
    }
    const std::string_view name = symbol_name(file, *symbols, symbol);
    // In a stripped binary, the code after a symbol without a size could be anything.
    if (name.empty() || name.starts_with('$') || (symbol.st_size == 0 && !full)) continue;
    const bool has_thumb_bit = file.machine() == EM_ARM && type == STT_FUNC;
    const uint64_t start = has_thumb_bit ? symbol.st_value & ~uint64_t{1} : symbol.st_value;
    const uint64_t size =
        symbol.st_size != 0 ? symbol.st_size : home->address.value + home->size - start;
    GElf_Versym version = 0;
    if (versions) gelf_getversym(versions, i, &version);
    table.add({.start = start,
               .size_bytes = static_cast<uint32_t>(std::min<uint64_t>(size, UINT32_MAX)),
               .has_size = symbol.st_size != 0,
               .rank = rank_of(symbol, name, version),
               .name = name});
  }
}

// Adds "name@plt" for each PLT stub. `names` owns the strings. `functions` names the stubs of
// indirect functions, whose relocations give only an address.
void add_plt_symbols(const ElfFile& file, const SymbolTable& functions, StringTable& names,
                     SymbolTable& table) {
  if (file.machine() != EM_X86_64 && file.machine() != EM_AARCH64) return;
  const auto got_slot_of =
      file.machine() == EM_X86_64 ? got_slot_of_x86_64_stub : got_slot_of_aarch64_stub;
  const HashMap<ElfAddress, std::string_view> targets = read_got_targets(file, functions);
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const ElfSection* section = file.section(name);
    const size_t stub_bytes = section ? plt_stub_bytes(*section) : 0;
    for (size_t at = 0; section && at + stub_bytes <= section->bytes.size(); at += stub_bytes) {
      const ElfAddress address = section->address + at;
      const auto slot = got_slot_of(section->bytes.subspan(at, stub_bytes), address);
      const auto target = slot ? targets.find(*slot) : targets.end();
      if (target == targets.end()) continue;
      table.add({.start = address.value,
                 .size_bytes = static_cast<uint32_t>(stub_bytes),
                 .name = names[names.intern(std::string(target->second) + "@plt")]});
    }
  }
}

class ElfSource final : public SymbolSource {
 public:
  ElfSource(SharedElf binary, SharedElf debug_file, const FileFinder& finder)
      : binary_(binary ? std::move(binary) : debug_file),
        debug_file_(debug_file ? std::move(debug_file) : binary_),
        base_(binary_->base_address()),
        cfi_(binary_->open_cfi({})) {
    if (binary_->has_damaged_sections()) problem_ = "the file is corrupt: its sections are damaged";
    try {
      read_symbol_tables();
      read_dwarf(finder);
    } catch (const Error& error) {
      problem_ = fmt::format("its debug information is corrupt: {}", error.what());
    }
    symbols_.finish();
  }

  CodeInfo describe(ModuleOffset offset) override {
    return complete(
        offset, dwarf_.empty() ? DwarfIndex::Answer() : dwarf_[0].describe(base_ + offset.value));
  }

  // Most of the time goes on indexing units, so each thread takes a stretch of the addresses.
  std::vector<CodeInfo> describe_all(std::span<const ModuleOffset> offsets) override {
    constexpr size_t kFewestAddressesForThread = 1000;
    constexpr size_t kMostThreads = 4;
    const size_t count =
        std::min({offsets.size() / kFewestAddressesForThread, usable_cpu_count(), kMostThreads});
    if (dwarf_.empty() || count < 2) return SymbolSource::describe_all(offsets);
    while (dwarf_.size() < count) {
      dwarf_.emplace_back(dwarf_[0].file().plain(), dwarf_[0].file().plain_supplement());
    }
    std::vector<DwarfIndex::Answer> found(offsets.size());
    run_in_parallel(count, [&](size_t part) {
      for (size_t at = offsets.size() * part / count; at < offsets.size() * (part + 1) / count;
           ++at) {
        found[at] = dwarf_[part].describe(base_ + offsets[at].value);
      }
    });
    std::vector<CodeInfo> answers;
    answers.reserve(offsets.size());
    for (size_t at = 0; at < offsets.size(); ++at) {
      answers.push_back(complete(offsets[at], std::move(found[at])));
    }
    return answers;
  }

  std::string problem() const override {
    if (!problem_.empty()) return problem_;
    if (std::ranges::any_of(dwarf_, &DwarfIndex::met_damage)) {
      return "some of its debug information is corrupt";
    }
    if (std::ranges::none_of(dwarf_, &DwarfIndex::missed_split_units)) return {};
    const bool has_package = access((binary_->path() + ".dwp").c_str(), R_OK) == 0;
    return has_package ? "inlined calls are missing, since reading a .dwp needs elfutils 0.191"
                       : "inlined calls are missing, since its .dwo files were not found";
  }

 private:
  CodeInfo complete(ModuleOffset offset, DwarfIndex::Answer answer) {
    const ElfAddress address = base_ + offset.value;
    CodeInfo info{offset, 0, std::move(answer.places)};
    if (info.places.empty()) info.places.emplace_back();
    std::optional<Range<ElfAddress>> range = answer.function_range;
    if (const SymbolTable::Entry* symbol = find_symbol(address)) {
      info.places[0].function = names_[symbol->name];
      range = {{symbol->start}, {symbol->start + symbol->size_bytes}};
    } else if (const auto match = range ? std::nullopt : cfi_->find(address)) {
      range = match->fde.range;
    }
    if (range) {
      info.function_start = {range->begin - base_};
      info.function_size_bytes = std::min<uint64_t>(range->size(), UINT32_MAX);
    }
    return info;
  }

  void read_symbol_tables() {
    add_elf_symbols(debug_file_->section(".symtab") ? *debug_file_ : *binary_, symbols_);
    if (debug_file_->section(".symtab") || binary_->section(".symtab")) return;
    mini_debug_info_ = unpack_mini_debug_info(*binary_);
    if (mini_debug_info_) add_elf_symbols(*mini_debug_info_, symbols_);
  }

  void read_dwarf(const FileFinder& finder) {
    if (!debug_file_->has_debug_info()) return;
    const std::optional<SupplementLink> link = read_supplement_link(*debug_file_);
    SharedElf supplement = link ? as_elf(finder.find_supplement(*debug_file_, *link)) : nullptr;
    if (link && !supplement) {
      problem_ = "names of inlined calls are missing, since its dwz file was not found";
    }
    dwarf_.emplace_back(debug_file_, std::move(supplement));
  }

  const SymbolTable::Entry* find_symbol(ElfAddress address) {
    if (const SymbolTable::Entry* stub = find_plt_stub(address)) return stub;
    const SymbolTable::Entry* symbol = symbols_.find(address.value);
    if (!symbol || symbol->has_size) return symbol;
    // A symbol without a size ends where the unwind information says that a function starts.
    const std::optional<BinaryCfi::Match> match = cfi_->find(address);
    return match && match->fde.range.begin.value > symbol->start ? nullptr : symbol;
  }

  const SymbolTable::Entry* find_plt_stub(ElfAddress address) {
    const bool is_in_plt = std::ranges::any_of(binary_->sections(), [&](const ElfSection& section) {
      return address - section.address < section.size &&
             (section.name.starts_with(".plt") || section.name == ".iplt");
    });
    if (!is_in_plt) return nullptr;
    if (!plt_stubs_) {
      add_plt_symbols(*binary_, symbols_, plt_names_, plt_stubs_.emplace());
      plt_stubs_->finish();
    }
    return plt_stubs_->find(address.value);
  }

  SharedElf binary_;
  SharedElf debug_file_;
  SharedElf mini_debug_info_;
  ElfAddress base_;
  std::unique_ptr<BinaryCfi> cfi_;
  SymbolTable symbols_;
  std::optional<SymbolTable> plt_stubs_;
  StringTable plt_names_;
  std::deque<DwarfIndex> dwarf_;  // one for each thread; none without debug information
  DemangledNames names_;
  std::string problem_;
};

}  // namespace

std::unique_ptr<SymbolSource> open_elf_source(const SharedObject& binary,
                                              const SharedObject& debug_file,
                                              const FileFinder& finder) {
  return std::make_unique<ElfSource>(as_elf(binary), as_elf(debug_file), finder);
}

}  // namespace sonde
