#pragma once

#include "agent/access_counts.h"
#include "agent/block_sampler.h"
#include "agent/loader_watch.h"
#include "agent/recorder_pool.h"

// What the hooks of malloc and of new have in common.

namespace sonde::agent {

extern Next<void*(size_t)> next_malloc;
extern Next<int(void**, size_t, size_t)> next_posix_memalign;
extern Next<void(void*)> next_free;

// What the allocator itself allocates, maps or copies meanwhile is not counted.
template <class Call>
[[gnu::always_inline]] inline auto inside_allocator(Call call) {
  struct Scope {
    bool was_inside = std::exchange(this_thread.is_in_allocator, true);
    ~Scope() { this_thread.is_in_allocator = was_inside; }
  } scope;
  return call();
}

inline bool counts_this_allocation() { return process.counts_heap && !this_thread.is_in_allocator; }

// A call that is no sample goes straight to the allocator, whose own mmap would then seem to be
// the program's.
inline bool counts_this_mapping() { return counts_this_allocation() && process.sampling_mask == 0; }

void report_allocation(void* block, size_t size, const Caller& caller);
void report_free(void* block, const Caller& caller);
void* reallocate_and_report(Next<void*(void*, size_t)>& reallocate, void* old, size_t size,
                            const Caller& caller);

// Decides how new and delete are served. Call it once malloc works.
void choose_operator_route();
// Instead, in an attached process. The other operators come to malloc. `add_route` returns the
// definition that the program has been calling.
void route_allocators_own_operators(void* (*add_route)(const char* name));

// `allocate` returns the block, or null.
template <class Allocate>
[[gnu::always_inline]] inline void* allocate_and_report(size_t size, Allocate allocate) {
  void* block = inside_allocator(allocate);
  report_allocation(block, size, this_caller());
  return block;
}

[[gnu::always_inline]] inline void report_and_free(void* block,
                                                   Next<void(void*)>& release = next_free) {
  if (!block) return;
  report_free(block, this_caller());
  inside_allocator([&] { release(block); });
}

void counted_free(void* block);

// It must be the last act of a hook.
[[gnu::always_inline]] inline void serve_free(void* block) {
  skips_free(block) ? next_free.address(block) : counted_free(block);
}

}  // namespace sonde::agent
