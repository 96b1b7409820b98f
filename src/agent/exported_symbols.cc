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

// strcmp is one of our hooks, which do not work yet.
bool are_equal_names(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

}  // namespace

ExportedSymbols::ExportedSymbols(const link_map& object) {
  for (const Elf64_Dyn* entry = object.l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    // The loader cannot add the bias where the section is read-only, as it is in the vDSO.
    const uint64_t value = entry->d_un.d_ptr;
    const uint64_t address = value < object.l_addr ? value + object.l_addr : value;
    if (entry->d_tag == DT_GNU_HASH) hashes_ = pointer_to<const HashHeader>(address);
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
  if (buckets().empty()) return nullptr;
  const uint32_t hash = gnu_hash_of(name);
  for (uint32_t index = buckets()[hash % buckets().size()]; index != 0; ++index) {
    const Elf64_Sym& symbol = symbols_[index];
    if ((chain_word(index) | 1) == (hash | 1) && symbol.st_shndx != SHN_UNDEF &&
        (!after || &symbol > after) && are_equal_names(name_of(symbol), name)) {
      return &symbol;
    }
    if (chain_word(index) & 1) break;
  }
  return nullptr;
}

std::span<const Elf64_Sym> ExportedSymbols::all() const {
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

bool is_defined_after_us(const r_debug& loader, const char* name) {
  for (const link_map* object = own_object(loader).l_next; object; object = object->l_next) {
    if (ExportedSymbols(*object).has(name)) return true;
  }
  return false;
}

}  // namespace sonde::agent
