#pragma once

#include "model/string_table.h"
#include "object/elf_file.h"
#include "symbols/symbol_table.h"

namespace sonde {

// Adds the code symbols of .symtab, or else of .dynsym. Their names point into `file`.
void add_elf_symbols(const ElfFile& file, SymbolTable& table);

// Adds "name@plt" for each PLT stub. `names` owns the strings. `functions` names the stubs of
// indirect functions, whose relocations give only an address.
void add_plt_symbols(const ElfFile& file, const SymbolTable& functions, StringTable& names,
                     SymbolTable& table);

}  // namespace sonde
