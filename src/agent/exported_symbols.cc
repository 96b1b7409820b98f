#include "agent/exported_symbols.h"

#include <algorithm>

#include "agent/kernel.h"

namespace sonde::agent {
namespace {

uint32_t gnu_hash_of(const char* name) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  return hash;
}

}  // namespace

ExportedSymbols::ExportedSymbols(const link_map& object) : bias_(object.l_addr) {
  for (const Elf64_Dyn* entry = object.l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    // glibc adds the bias unless the section is read-only, as in the vDSO. musl never does.
    const uint64_t value = entry->d_un.d_ptr;
    const uint64_t address = value < object.l_addr ? value + object.l_addr : value;
    if (entry->d_tag == DT_GNU_HASH) hashes_ = pointer_to<const HashHeader>(address);
    if (entry->d_tag == DT_HASH) old_hashes_ = pointer_to<const uint32_t>(address);
    if (entry->d_tag == DT_VERSYM) versions_ = pointer_to<const uint16_t>(address);
    if (entry->d_tag == DT_SYMTAB) symbols_ = pointer_to<const Elf64_Sym>(address);
    if (entry->d_tag == DT_STRTAB) names_ = pointer_to<const char>(address);
  }
}

std::span<const uint32_t> ExportedSymbols::buckets() const {
  if (!hashes_) return {};
  const uint64_t start = address_of(hashes_ + 1) + hashes_->filter_words * sizeof(uint64_t);
  return {pointer_to<const uint32_t>(start), hashes_->bucket_count};
}

uint32_t ExportedSymbols::chain_word(uint32_t symbol) const {
  const uint32_t* chains = buckets().data() + buckets().size();
  return chains[symbol - hashes_->first_symbol];
}

const Elf64_Sym* ExportedSymbols::find(const char* name, const Elf64_Sym* after) const {
  const auto is_wanted = [&](const Elf64_Sym& symbol) {
    return symbol.st_shndx != SHN_UNDEF && (!after || &symbol > after) &&
           are_equal_names(name_of(symbol), name);
  };
  if (buckets().empty()) {
    const auto found = std::ranges::find_if(all(), is_wanted);
    return found == all().end() ? nullptr : &*found;
  }
  const uint32_t hash = gnu_hash_of(name);
  for (uint32_t index = buckets()[hash % buckets().size()]; index != 0; ++index) {
    if ((chain_word(index) | 1) == (hash | 1) && is_wanted(symbols_[index])) {
      return &symbols_[index];
    }
    if (chain_word(index) & 1) break;
  }
  return nullptr;
}

// A table that hashes no symbol does not say where the undefined ones end, so then any may be
// there.
bool ExportedSymbols::imports(const char* name) const {
  return all().empty() || std::any_of(symbols_, &all().back() + 1, [&](const Elf64_Sym& symbol) {
           return symbol.st_shndx == SHN_UNDEF && are_equal_names(name_of(symbol), name);
         });
}

void* ExportedSymbols::address_of_default(const char* name) const {
  constexpr uint16_t kOldVersion = 0x8000;
  const Elf64_Sym* symbol = find(name);
  while (symbol && versions_ && (versions_[symbol - symbols_] & kOldVersion)) {
    symbol = find(name, symbol);
  }
  return symbol ? pointer_to<void>(bias_ + symbol->st_value) : nullptr;
}

std::span<const Elf64_Sym> ExportedSymbols::all() const {
  if (!hashes_) return {symbols_, old_hashes_ ? old_hashes_[1] : 0};
  uint32_t last = buckets().empty() ? 0 : std::ranges::max(buckets());
  if (last == 0) return {};
  while (!(chain_word(last) & 1)) ++last;
  return {symbols_ + hashes_->first_symbol, symbols_ + last + 1};
}

const link_map& own_object(const r_debug& loader) {
  const link_map* object = loader.r_map;
  while (object->l_next && object->l_ld != _DYNAMIC) object = object->l_next;
  return *object;
}

void* find_first_definition(const r_debug& loader, const char* name) {
  const link_map* own = &own_object(loader);
  for (const link_map* object = loader.r_map; object != own; object = object->l_next) {
    if (void* address = ExportedSymbols(*object).address_of_default(name)) return address;
  }
  return nullptr;
}

void* find_after_us(const r_debug& loader, const char* name) {
  for (const link_map* object = own_object(loader).l_next; object; object = object->l_next) {
    if (void* address = ExportedSymbols(*object).address_of_default(name)) return address;
  }
  return nullptr;
}

}  // namespace sonde::agent
