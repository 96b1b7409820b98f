#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "base/bytes.h"

// How the sonde program gets its own memory. The library and the tests leave that alone.

namespace sonde {
namespace {

// Faulting large arrays in 4 KiB at a time took a third of `report`. Most distributions give huge
// pages only to those who ask.
void ask_for_huge_pages(char* block, size_t size) {
  constexpr size_t kHugePageBytes = 2 * kMiB;
  if (size < 2 * kHugePageBytes) return;
  const size_t skipped_bytes = -reinterpret_cast<uintptr_t>(block) % kHugePageBytes;
  madvise(block + skipped_bytes, (size - skipped_bytes) / kHugePageBytes * kHugePageBytes,
          MADV_HUGEPAGE);
}

// Under `ulimit -v`, address space that is only reserved counts too. glibc reserves 64 MiB for the
// malloc arena of each thread, twice that for a moment, and `ulimit -s` for its stack.
// Neither setting is inherited through an exec.
[[gnu::constructor]] void reserve_less_under_a_limit() {
  constexpr size_t kThreadStackBytes = 2 * kMiB;
  constexpr rlim_t kAmpleBytes = rlim_t{8192} * kMiB;  // where sharing one arena would only be slow
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= kAmpleBytes) return;
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace sonde

void* operator new(size_t size) {
  void* block = std::malloc(size != 0 ? size : 1);
  if (!block) throw std::bad_alloc();
  sonde::ask_for_huge_pages(static_cast<char*>(block), size);
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
