#include "agent/sampler/loaded_objects.h"

#include <link.h>

#include "agent/kernel.h"

#pragma weak _r_debug
extern "C" [[gnu::weak, gnu::visibility("default")]] r_debug* _dl_debug_addr;  // musl's

namespace sonde::agent {
namespace {

const link_map* first_object() {
  if (is_loaded_by_glibc()) return _r_debug.r_map;
  return &_dl_debug_addr ? _dl_debug_addr->r_map : nullptr;
}

const link_map* own_object() {
  const link_map* object = first_object();
  while (object && object->l_ld != _DYNAMIC) object = object->l_next;
  return object;
}

class SymbolTable {
 public:
  explicit SymbolTable(const link_map& object) : bias_(object.l_addr) {
    for (const Elf64_Dyn* entry = object.l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
      // glibc has relocated these, and musl has not.
      const uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < bias_ ? bias_ : 0);
      if (entry->d_tag == DT_SYMTAB) symbols_ = pointer_to<const Elf64_Sym>(address);
      if (entry->d_tag == DT_STRTAB) names_ = pointer_to<const char>(address);
      if (entry->d_tag == DT_VERSYM) versions_ = pointer_to<const uint16_t>(address);
      if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = pointer_to<const uint32_t>(address);
      if (entry->d_tag == DT_HASH) sysv_hash_ = pointer_to<const uint32_t>(address);
    }
  }

  void* find(std::string_view name) const {
    if (gnu_hash_) return find_by_hash(name);
    const uint32_t symbol_count = sysv_hash_ ? sysv_hash_[1] : 0;
    for (uint32_t i = 0; i < symbol_count; ++i) {
      if (void* address = address_if_named(i, name)) return address;
    }
    return nullptr;
  }

 private:
  void* find_by_hash(std::string_view name) const {
    uint32_t hash = 5381;
    for (const char letter : name) hash = hash * 33 + static_cast<uint8_t>(letter);
    const uint32_t bucket_count = gnu_hash_[0];
    const uint32_t first_hashed = gnu_hash_[1];
    const uint32_t* buckets = gnu_hash_ + 4 + 2 * size_t{gnu_hash_[2]};  // after the Bloom filter
    for (uint32_t i = bucket_count == 0 ? 0 : buckets[hash % bucket_count]; i != 0; ++i) {
      const uint32_t link = buckets[bucket_count + i - first_hashed];
      if (void* address = (link | 1) == (hash | 1) ? address_if_named(i, name) : nullptr) {
        return address;
      }
      if (link & 1) break;  // the last of its bucket
    }
    return nullptr;
  }

  void* address_if_named(uint32_t index, std::string_view name) const {
    constexpr uint16_t kOldVersion = 0x8000;
    const Elf64_Sym& symbol = symbols_[index];
    const bool is_wanted = symbol.st_shndx != SHN_UNDEF && name == names_ + symbol.st_name &&
                           !(versions_ && (versions_[index] & kOldVersion));
    return is_wanted ? pointer_to<void>(bias_ + symbol.st_value) : nullptr;
  }

  uint64_t bias_;
  const Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
  const uint16_t* versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
};

}  // namespace

bool is_loaded_by_glibc() { return &_r_debug != nullptr; }

const char* own_library_path() {
  const link_map* own = own_object();
  return own ? own->l_name : "";
}

void* find_next_symbol(const char* name) {
  const link_map* own = own_object();
  for (const link_map* object = own ? own->l_next : nullptr; object; object = object->l_next) {
    if (void* address = SymbolTable(*object).find(name)) return address;
  }
  return nullptr;
}

// Where a file's dynamic section lies, and what it holds, change with nearly any of its code.
uint64_t signature_of_loaded_code() {
  uint64_t signature = 0;
  const auto mix = [&](uint64_t word) { signature = (signature ^ word) * 0x100000001b3; };
  for (const link_map* object = first_object(); object; object = object->l_next) {
    mix(address_of(object->l_ld) - object->l_addr);
    for (const Elf64_Dyn* entry = object->l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
      const auto tag = entry->d_tag;
      if (tag == DT_FINI || tag == DT_STRSZ || tag == DT_RELASZ) mix(entry->d_un.d_val);
    }
  }
  return signature | 1;
}

}  // namespace sonde::agent
