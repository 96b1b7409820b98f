#include "agent/sampler/loaded_objects.h"

#include <link.h>

#include <algorithm>
#include <array>

#include "agent/exported_symbols.h"
#include "agent/kernel.h"

#pragma weak _r_debug
extern "C" [[gnu::weak, gnu::visibility("default")]] r_debug* _dl_debug_addr;  // musl's

namespace sonde::agent {
namespace {

const r_debug* loader() {
  if (is_loaded_by_glibc()) return &_r_debug;
  return &_dl_debug_addr ? _dl_debug_addr : nullptr;
}

const link_map* first_object() { return loader() ? loader()->r_map : nullptr; }

}  // namespace

bool is_loaded_by_glibc() { return &_r_debug != nullptr; }

const char* own_library_path() { return first_object() ? own_object(*loader()).l_name : ""; }

void* find_next_symbol(const char* name) {
  return first_object() ? find_after_us(*loader(), name) : nullptr;
}

std::string_view ProgramSegments::bytes_of(const Elf64_Phdr& segment) const {
  return {pointer_to<char>(bias + segment.p_vaddr), segment.p_filesz};
}

// The program may have no libc to ask for its auxiliary vector.
ProgramSegments read_program_segments() {
  std::array<Elf64_auxv_t, 32> entries{};
  ReadOnlyFile("/proc/self/auxv").read_struct_at(0, entries);
  const auto value_of = [&](uint64_t type) {
    const auto* entry = std::ranges::find(entries, type, &Elf64_auxv_t::a_type);
    return entry == entries.end() ? 0 : entry->a_un.a_val;
  };
  const std::span headers(pointer_to<const Elf64_Phdr>(value_of(AT_PHDR)), value_of(AT_PHNUM));
  const auto own_segment = std::ranges::find(headers, PT_PHDR, &Elf64_Phdr::p_type);
  if (own_segment == headers.end()) return {};
  return {headers, address_of(headers.data()) - own_segment->p_vaddr};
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
