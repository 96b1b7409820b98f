#include "agent/sampler/loaded_objects.h"

#include <link.h>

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
