#include "agent/segment_handle.h"

#include <sys/shm.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "agent/address_space.h"

namespace sonde::agent {

bool SegmentHandle::attach(long id, size_t size_bytes) {
  id_ = id;
  segment_bytes_ = size_bytes;
  first_page_ = attach_segment<char>(id, size_bytes);
  if (first_page_) unmap_array(first_page_ + page_bytes(), size_bytes - page_bytes());
  return first_page_ != nullptr;
}

void SegmentHandle::detach() { unmap_array(std::exchange(first_page_, nullptr), page_bytes()); }

// A mapping cannot be given an offset, so it grows at its end and is cut at its start.
void* SegmentHandle::map_part(uint64_t offset, size_t size_bytes) const {
  const uint64_t end = offset + size_bytes;
  const uint64_t step_bytes = offset <= size_bytes || has_memory_limit() ? size_bytes : offset;
  char* window = first_page_;
  size_t window_bytes = 0;  // which makes mremap leave the first page where it is
  do {
    const uint64_t skipped_bytes = std::min(offset, step_bytes);
    offset -= skipped_bytes;
    const size_t kept_bytes = offset == 0 ? size_bytes : page_bytes();
    const long grown =
        system_call(SYS_mremap, window, window_bytes, skipped_bytes + kept_bytes, MREMAP_MAYMOVE);
    if (grown < 0) {
      if (window_bytes != 0) unmap_array(window, window_bytes);
      return grown == -ENOMEM ? nullptr : attach_part(end - size_bytes, size_bytes);
    }
    if (skipped_bytes != 0) unmap_array(pointer_to<char>(grown), skipped_bytes);
    window = pointer_to<char>(grown + skipped_bytes);
    window_bytes = kept_bytes;
  } while (offset != 0);
  return window;
}

// For where a seccomp filter or an emulator refuses that use of mremap.
void* SegmentHandle::attach_part(uint64_t offset, size_t size_bytes) const {
  shmid_ds status{};
  if (has_memory_limit() || system_call(SYS_shmctl, id_, IPC_STAT, &status) != 0 ||
      status.shm_segsz != segment_bytes_) {
    return nullptr;
  }
  char* whole = attach_segment<char>(id_, segment_bytes_);
  if (!whole) return nullptr;
  const uint64_t end = offset + size_bytes;
  if (offset != 0) unmap_array(whole, offset);
  if (end != segment_bytes_) unmap_array(whole + end, segment_bytes_ - end);
  return whole + offset;
}

}  // namespace sonde::agent
