#include <cstdarg>

#include "agent/allocation.h"

// Memory that the program maps by itself. glibc's malloc does not come through these.

namespace sonde::agent {
namespace {

void report_mapping(void* start, size_t size, int protection, int flags, const Caller& caller) {
  if (start == MAP_FAILED || !counts_this_mapping()) return;
  if (flags & MAP_ANONYMOUS) {
    using enum HeapOperation::Kind;
    report_with_stack(protection == PROT_NONE ? kReserve : kMap, start, in_whole_pages(size),
                      caller);
  } else if (flags & MAP_FIXED) {
    report(HeapOperation::Kind::kUnmap, start, in_whole_pages(size));
  }
}

}  // namespace

SONDE_HOOK(void*, mmap, void* hint, size_t size, int protection, int flags, int fd, off_t offset) {
  void* start = next_mmap(hint, size, protection, flags, fd, offset);
  report_mapping(start, size, protection, flags, this_caller());
  return start;
}

SONDE_HOOK(void*, mmap64, void* hint, size_t size, int protection, int flags, int fd,
           off_t offset) {
  void* start = next_mmap64(hint, size, protection, flags, fd, offset);
  report_mapping(start, size, protection, flags, this_caller());
  return start;
}

SONDE_HOOK(int, munmap, void* start, size_t size) {
  // It must be reported before it happens, so the calls that the kernel refuses are left out here.
  constexpr uint64_t kEndOfUserSpace = uint64_t{1} << user_address_bits(kHostArch);
  const bool is_valid = address_of(start) % page_bytes() == 0 && size < kEndOfUserSpace &&
                        address_of(start) < kEndOfUserSpace - size;
  if (is_valid && counts_this_mapping()) {
    report(HeapOperation::Kind::kUnmap, start, in_whole_pages(size));
  }
  return next_munmap(start, size);
}

// Runtimes reserve far more than they use, and open it up as they go.
SONDE_HOOK(int, mprotect, void* start, size_t size, int protection) {
  const int result = next_mprotect(start, size, protection);
  if (result != 0 || !counts_this_mapping()) return result;
  using enum HeapOperation::Kind;
  report_with_stack(protection == PROT_NONE ? kForbidAccess : kAllowAccess, start,
                    in_whole_pages(size), this_caller());
  return 0;
}

SONDE_HOOK(void*, mremap, void* old, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void* wanted = flags & MREMAP_FIXED ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const auto call = [&] { return next_mremap(old, old_size, size, flags, wanted); };
  if (!counts_this_mapping()) return call();
  const RecorderLease recorder;
  if (!recorder) return call();
  recorder->lane().write(HeapOperation::Kind::kLiftMapping, kEmptyLaneStack, address_of(old),
                         in_whole_pages(old_size));
  void* start = call();
  recorder->lane().write(HeapOperation::Kind::kMoveMapping, kEmptyLaneStack,
                         start == MAP_FAILED ? 0 : address_of(start), in_whole_pages(size));
  return start;
}

}  // namespace sonde::agent
