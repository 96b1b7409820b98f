#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>

#include "agent/processor.h"

namespace sonde {

// The words through which a loaded object reaches the functions of others: its GOT, and pointers in
// its data. `Memory::read<T>(address)` reads the process, which may be another one.
template <class Memory>
class ImportSlots {
 public:
  struct Slot {
    uint64_t address;
    uint64_t name_address;
    uint64_t own_definition;  // of that name in the same object, or 0
    bool may_be_lazy;         // it then points into its own object until its first call
  };

  ImportSlots(Memory& memory, uint64_t bias, uint64_t dynamic_address)
      : memory_(memory), bias_(bias) {
    for (uint64_t at = dynamic_address;; at += sizeof(Elf64_Dyn)) {
      const auto entry = memory.template read<Elf64_Dyn>(at);
      // glibc adds the bias unless the section is read-only.
      const uint64_t value = entry.d_un.d_val;
      const uint64_t address = value < bias ? value + bias : value;
      switch (entry.d_tag) {
        case DT_NULL: return;
        case DT_SYMTAB: symbols_ = address; break;
        case DT_STRTAB: names_ = address; break;
        case DT_RELA: data_.address = address; break;
        case DT_RELASZ: data_.size_bytes = value; break;
        case DT_RELACOUNT: data_.skipped_bytes = value * sizeof(Elf64_Rela); break;
        case DT_JMPREL: calls_.address = address; break;
        case DT_PLTRELSZ: calls_.size_bytes = value; break;
        default: break;
      }
    }
  }

  uint64_t symbols_address() const { return symbols_; }
  uint64_t names_address() const { return names_; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Relocations& table : {data_, calls_}) {
      for (uint64_t at = table.skipped_bytes; at < table.size_bytes; at += sizeof(Elf64_Rela)) {
        const auto relocation = memory_.template read<Elf64_Rela>(table.address + at);
        const uint32_t type = ELF64_R_TYPE(relocation.r_info);
        const uint64_t slot = bias_ + relocation.r_offset;
        if (slot % sizeof slot != 0 || std::ranges::count(agent::kAddressRelocations, type) == 0) {
          continue;
        }
        const auto symbol = memory_.template read<Elf64_Sym>(
            symbols_ + ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
        visit(Slot{slot, names_ + symbol.st_name,
                   symbol.st_shndx != SHN_UNDEF ? bias_ + symbol.st_value : 0,
                   type == agent::kAddressRelocations[0]});
      }
    }
  }

 private:
  struct Relocations {
    uint64_t address = 0;
    uint64_t size_bytes = 0;
    uint64_t skipped_bytes = 0;  // those that name no symbol come first
  };

  Memory& memory_;
  uint64_t bias_;
  uint64_t symbols_ = 0;
  uint64_t names_ = 0;
  Relocations data_;
  Relocations calls_;
};

}  // namespace sonde
