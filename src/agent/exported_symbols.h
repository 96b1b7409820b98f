#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace sonde::agent {

// strcmp is one of our hooks, which may not work yet.
inline bool are_equal_names(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

// The symbols that one loaded object defines for others. It calls nothing in libc, whereas a dlsym
// that fails allocates an error message.
class ExportedSymbols {
 public:
  explicit ExportedSymbols(const link_map& object);

  bool has(const char* name) const { return find(name) != nullptr; }
  // Whether it uses a definition of that name in another object.
  bool imports(const char* name) const;
  // Null if there is none. A name has a symbol for each version, which `after` steps through.
  const Elf64_Sym* find(const char* name, const Elf64_Sym* after = nullptr) const;
  // That of the version which dlsym would take, or null.
  void* address_of_default(const char* name) const;
  std::span<const Elf64_Sym> all() const;
  const char* name_of(const Elf64_Sym& symbol) const { return names_ + symbol.st_name; }

 private:
  // The start of a DT_GNU_HASH table. The Bloom filter, the buckets and the chains follow.
  struct HashHeader {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
  };

  std::span<const uint32_t> buckets() const;
  // A symbol's hash, whose lowest bit is replaced by whether it is the last of its bucket.
  uint32_t chain_word(uint32_t symbol) const;

  uint64_t bias_;
  const HashHeader* hashes_ = nullptr;    // null in an object that has only the old DT_HASH
  const uint32_t* old_hashes_ = nullptr;  // its second word is the number of symbols
  const uint16_t* versions_ = nullptr;
  const Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
};

// The agent's own entry in the loader's list.
const link_map& own_object(const r_debug& loader);

// The definition that the program's calls reach, or null. It is never ours, nor an entry of a PLT.
void* find_first_definition(const r_debug& loader, const char* name);

// What dlsym would find with RTLD_NEXT, or null.
void* find_after_us(const r_debug& loader, const char* name);

}  // namespace sonde::agent
