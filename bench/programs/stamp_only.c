// The least that a heap profiler which knows each block's lifetime can cost: a preloaded library
// that reads the time at each malloc and free, and keeps nothing.
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): glibc's names
void* __libc_malloc(size_t size);
void __libc_free(void* block);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

static __thread volatile unsigned long long ticks __attribute__((tls_model("initial-exec")));

void* malloc(size_t size) {
  void* block = __libc_malloc(size);
  ticks = __builtin_ia32_rdtsc();
  return block;
}

void free(void* block) {
  ticks = __builtin_ia32_rdtsc();
  __libc_free(block);
}
