#include <link.h>

#include "agent/hook.h"

// AddressSanitizer's shared runtime ends the program unless it is the first library that
// dl_iterate_phdr lists, and a preloaded library comes before it. So where that runtime is loaded,
// the library that holds this file is listed last. The program's ASAN_OPTIONS stay as they are, and
// the check still fails for any other library that is in the way.

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_init();

namespace sonde::agent {
namespace {

using ObjectVisitor = int (*)(dl_phdr_info*, size_t, void*);

struct ObjectListing {
  ObjectVisitor visit;
  void* context;
  bool wants_own_object;
};

bool is_own_object(const dl_phdr_info& object) {
  const auto own_code = reinterpret_cast<uint64_t>(&is_own_object);
  for (size_t i = 0; i < object.dlpi_phnum; ++i) {
    const auto& segment = object.dlpi_phdr[i];
    const uint64_t start = object.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && own_code - start < segment.p_memsz) return true;
  }
  return false;
}

int visit_if_wanted(dl_phdr_info* object, size_t size, void* context) {
  const auto& listing = *static_cast<const ObjectListing*>(context);
  if (is_own_object(*object) != listing.wants_own_object) return 0;
  return listing.visit(object, size, listing.context);
}

}  // namespace

SONDE_HOOK(int, dl_iterate_phdr, ObjectVisitor visit, void* context) {
  if (!__asan_init) return next_dl_iterate_phdr(visit, context);
  // Two passes, since a visitor may rely on the loader's lock being held.
  ObjectListing listing{visit, context, false};
  if (const int result = next_dl_iterate_phdr(visit_if_wanted, &listing)) return result;
  listing.wants_own_object = true;
  return next_dl_iterate_phdr(visit_if_wanted, &listing);
}

}  // namespace sonde::agent
