#include <cerrno>
#include <cstring>

#include "agent/allocation.h"
#include "agent/byte_watch.h"

namespace sonde::agent {
namespace {

// DHAT counts an empty block as one byte.
uint64_t counted_size(size_t size) { return size == 0 ? 1 : size; }

// What libc allocates, such as the buffer of a stream, is mostly used where we do not see it.
void count_accesses_of(const RecorderLease& recorder, uint32_t stack, void* block, size_t size,
                       const Caller& caller) {
  if (process.libc_code.contains(caller.pc) || process.loader_code.contains(caller.pc)) return;
  count_block(block, counted_size(size), recorder->tally_of(stack));
}

}  // namespace

void report_allocation(void* block, size_t size, const Caller& caller) {
  if (!process.has_started) [[unlikely]] {
    start_before_constructor();
  }
  watch_for_loader(caller);
  if (process.sampling_mask != 0 && !is_next_sample(size)) return;
  if (!block || !counts_this_allocation()) return;
  if (process.sampling_mask != 0) remember_sample(block);
  if (const RecorderLease recorder{}) {
    const uint32_t stack = recorder->stack_of(caller);
    if (process.counts_accesses) count_accesses_of(recorder, stack, block, size, caller);
    recorder->lane().write(HeapOperation::Kind::kAllocate, stack, address_of(block),
                           counted_size(size));
  }
}

void report_free(void* block, const Caller& caller) {
  watch_for_loader(caller);
  if (!counts_this_allocation() || (process.sampling_mask != 0 && !forget_sample(block))) return;
  if (process.counts_accesses) stop_counting_block(block);
  report(HeapOperation::Kind::kFree, block);
}

SONDE_NEXT(void*, malloc, size_t);
SONDE_NEXT(void, free, void*);

// A hook jumps to these as its last act, so they have its caller, and it needs no frame itself.
[[gnu::noinline]] void* counted_malloc(size_t size) {
  return allocate_and_report(size, [&] { return next_malloc(size); });
}
[[gnu::noinline]] void counted_free(void* block) { report_and_free(block); }

SONDE_EXPORT(void*, malloc, size_t size) {
  return skips_allocation(size) ? next_malloc.address(size) : counted_malloc(size);
}

// The loader's calls tell us of new libraries. It makes this one for each.
SONDE_HOOK(void*, calloc, size_t count, size_t size) {
  if (!process.loader_code.contains(address_of(__builtin_return_address(0))) &&
      skips_allocation(count * size)) {
    return next_calloc.address(count, size);
  }
  return allocate_and_report(count * size, [&] { return next_calloc(count, size); });
}

SONDE_HOOK(void*, aligned_alloc, size_t alignment, size_t size) {
  return allocate_and_report(size, [&] { return next_aligned_alloc(alignment, size); });
}

SONDE_HOOK(void*, memalign, size_t alignment, size_t size) {
  return allocate_and_report(size, [&] { return next_memalign(alignment, size); });
}

SONDE_HOOK(int, posix_memalign, void** result, size_t alignment, size_t size) {
  int error = 0;
  allocate_and_report(size, [&] {
    error = next_posix_memalign(result, alignment, size);
    return error == 0 ? *result : nullptr;
  });
  return error;
}

SONDE_HOOK(void*, valloc, size_t size) {
  return allocate_and_report(size, [&] { return next_valloc(size); });
}

SONDE_HOOK(void*, pvalloc, size_t size) {
  return allocate_and_report(size, [&] { return next_pvalloc(size); });
}

SONDE_EXPORT(void, free, void* block) { serve_free(block); }
SONDE_EXPORT(void, free_sized, void* block, size_t /*size*/) { serve_free(block); }
SONDE_EXPORT(void, free_aligned_sized, void* block, size_t /*alignment*/, size_t /*size*/) {
  serve_free(block);
}

SONDE_NEXT(void*, realloc, void*, size_t);

void* reallocate_and_report(Next<void*(void*, size_t)>& reallocate, void* old, size_t size,
                            const Caller& caller) {
  const auto call = [&] { return reallocate(old, size); };
  // Whether a block is a sample depends on its size, so the new one has a chance of its own.
  if (!old || !counts_this_allocation() || process.sampling_mask != 0) {
    if (old && process.sampling_mask != 0) report_free(old, caller);
    void* block = inside_allocator(call);
    report_allocation(block, size, caller);
    return block;
  }
  // Held across the call, since sonde pairs the two steps by their lane.
  const RecorderLease recorder;
  if (!recorder) return inside_allocator(call);
  LaneWriter& lane = recorder->lane();
  const CountedBlock counted = process.counts_accesses ? stop_counting_block(old) : CountedBlock();
  lane.write(HeapOperation::Kind::kLiftBlock, kEmptyLaneStack, address_of(old), 0);
  void* block = inside_allocator(call);
  if (!block && size == 0) {
    lane.write(HeapOperation::Kind::kMoveBlock, kEmptyLaneStack, 0, 0);
    return nullptr;
  }
  // The block keeps its first stack, but it may have none: one from before a fork has not.
  const uint32_t stack = recorder->stack_of(caller);
  if (counted.tally != 0) {
    block ? count_moved_block(block, counted_size(size), counted) : count_block_again(old, counted);
  }
  // The size of a failed call may be too large for sonde to accept.
  lane.write(HeapOperation::Kind::kMoveBlock, stack, address_of(block),
             block ? counted_size(size) : 1);
  return block;
}

namespace {

// libc's own would hide the copy from us, and mimalloc's the block.
[[gnu::always_inline]] inline char* duplicate(const char* text, size_t length) {
  auto* copy =
      static_cast<char*>(allocate_and_report(length + 1, [&] { return next_malloc(length + 1); }));
  if (!copy) return nullptr;
  std::memcpy(copy, text, length);
  copy[length] = '\0';
  if (process.watches_bytes) watch_copy(copy, text, length + 1, this_caller());
  return copy;
}

}  // namespace

SONDE_EXPORT(void*, realloc, void* old, size_t size) {
  return reallocate_and_report(next_realloc, old, size, this_caller());
}

SONDE_EXPORT(void*, reallocarray, void* old, size_t count, size_t size) {
  size_t total = 0;
  if (!__builtin_mul_overflow(count, size, &total)) {
    return reallocate_and_report(next_realloc, old, total, this_caller());
  }
  errno = ENOMEM;
  return nullptr;
}

SONDE_EXPORT(char*, strdup, const char* text) { return duplicate(text, std::strlen(text)); }
SONDE_EXPORT(char*, strndup, const char* text, size_t limit) {
  return duplicate(text, strnlen(text, limit));
}

}  // namespace sonde::agent
