#include "symbols/elf_source.h"

#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "object/debug_section.h"
#include "object/elf_tables.h"
#include "object/plt_stubs.h"
#include "symbols/dwarf_index.h"
#include "symbols/symbol_table.h"
#include "unwind/code_map.h"

namespace sonde {
namespace {

// An old version of a symbol is kept only for old programs, as glibc keeps "cfree" for "free".
uint8_t rank_of(const GElf_Sym& symbol, std::string_view name, GElf_Versym version) {
  constexpr GElf_Versym kHiddenVersion = 0x8000;
  const bool is_old = (version & kHiddenVersion) || (contains(name, "@") && !contains(name, "@@"));
  const int binding = GELF_ST_BIND(symbol.st_info);
  return is_old || binding == STB_WEAK ? 0 : binding == STB_LOCAL ? 1 : 2;
}

// objcopy leaves the section numbers in .dynsym as they were when it removes a section.
const ElfSection* section_of_dynamic(const GElf_Sym& symbol, const ElfFile& file) {
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS) return nullptr;
  const auto found = std::ranges::find_if(file.sections(), [&](const ElfSection& section) {
    return (section.flags & SHF_EXECINSTR) &&
           symbol.st_value - section.address.value < section.size;
  });
  return found == file.sections().end() ? nullptr : &*found;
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
    const ElfSection* home =
        full ? file.section_at(symbol.st_shndx) : section_of_dynamic(symbol, file);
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

// Gives "name@plt" for each PLT stub. `names` owns the strings. `functions` names the stubs of
// indirect functions, whose relocations give only an address.
SymbolTable read_plt_symbols(const ElfFile& file, const SymbolTable& functions,
                             StringTable& names) {
  SymbolTable table;
  for (const PltStub& stub : find_plt_stubs(file)) {
    const SymbolTable::Entry* resolver =
        stub.name.empty() ? functions.find(stub.resolver.value) : nullptr;
    const std::string name(resolver ? resolver->name : stub.name);
    if (name.empty()) continue;
    table.add({.start = stub.range.begin.value,
               .size_bytes = static_cast<uint32_t>(stub.range.size()),
               .name = names[names.intern(name + "@plt")]});
  }
  table.finish();
  return table;
}

class ElfSource final : public SymbolSource {
 public:
  ElfSource(SharedElf binary, SharedElf debug_file, const FileFinder& finder)
      : binary_(binary ? std::move(binary) : debug_file),
        debug_file_(debug_file ? std::move(debug_file) : binary_),
        base_(binary_->base_address()),
        cfi_(binary_->open_cfi({})),
        go_functions_(binary_->find_go_functions()) {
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
    if (const auto function = go_functions_ ? go_functions_->function_at(address) : std::nullopt) {
      return describe_go(*function, address);
    }
    CodeInfo info{offset, 0, std::move(answer.places)};
    if (info.places.empty()) info.places.emplace_back();
    std::optional<Range<ElfAddress>> range = answer.function_range;
    if (const SymbolTable::Entry* symbol = find_symbol(address)) {
      info.places[0].function = names_[symbol->name];
      range = {{symbol->start}, {symbol->start + symbol->size_bytes}};
    } else if (!range) {
      if (const auto match = cfi_->find(address)) range = match->fde.range;
    }
    if (range) {
      info.function_start = {range->begin - base_};
      info.function_size_bytes = std::min<uint64_t>(range->size(), UINT32_MAX);
    }
    return info;
  }

  CodeInfo describe_go(const go::FunctionTable::Function& function, ElfAddress address) const {
    CodeInfo info{{function.range.begin - base_}, static_cast<uint32_t>(function.range.size()), {}};
    for (const auto& [name, file, line] : go_functions_->places_at(function, address)) {
      info.places.push_back({.function = name, .file = file, .line = line});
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
    if (!plt_stubs_) plt_stubs_ = read_plt_symbols(*binary_, symbols_, plt_names_);
    return plt_stubs_->find(address.value);
  }

  SharedElf binary_;
  SharedElf debug_file_;
  SharedElf mini_debug_info_;
  ElfAddress base_;
  std::unique_ptr<BinaryCfi> cfi_;
  std::optional<go::FunctionTable> go_functions_;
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
