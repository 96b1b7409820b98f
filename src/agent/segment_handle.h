#pragma once

#include "agent/kernel.h"

namespace sonde::agent {

// Maps parts of a System V segment, of which it holds only the first page. shmat would map all of
// it, and fails once the program has changed its user or its IPC namespace. mremap can make a
// second mapping of any length from that page, and checks neither.
class SegmentHandle {
 public:
  // Needs room for the whole segment for a moment. False on failure.
  bool attach(long id, size_t size_bytes);
  void detach();

  // Null on failure. Under a memory limit it never holds much more than twice `size_bytes`.
  void* map_part(uint64_t offset, size_t size_bytes) const;

 private:
  void* attach_part(uint64_t offset, size_t size_bytes) const;

  long id_ = -1;
  size_t segment_bytes_ = 0;
  char* first_page_ = nullptr;
};

}  // namespace sonde::agent
