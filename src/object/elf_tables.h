#pragma once

#include <gelf.h>

#include "object/elf_file.h"

// Reading the tables of symbols and of relocations through libelf.

namespace sonde {

inline Elf_Data* data_of(const ElfHandle& elf, const ElfSection* section) {
  if (!section || section->bytes.empty()) return nullptr;
  return elf_getdata(elf_getscn(elf.get(), section->index), nullptr);
}

inline std::string_view symbol_name(const ElfFile& file, const ElfSection& symbols,
                                    const GElf_Sym& symbol) {
  const ElfSection* strings = file.section_at(symbols.link);
  if (!strings || symbol.st_name >= strings->bytes.size()) return {};
  return text_before_nul(strings->bytes.subspan(symbol.st_name));
}

}  // namespace sonde
