#pragma once

#include <cstdint>
#include <vector>

#include "base/address.h"

namespace sonde {

// The kernel's peak RSS of a process covers what it held before its exec. After a fork that is a
// copy of our memory, which is larger than a small program. This lets the child give it up first.
//
// Once it has, only the functions here work: the other libraries and the dynamic linker have lost
// their data.
class InheritedMemory {
 public:
  // Call just before the fork, in the thread that forks. Both arrays end in null, and are kept.
  InheritedMemory(char** arguments, char** environment);

  // In the child. Sends its peak RSS so far to `channel`, and then the errno if execvp fails.
  [[noreturn]] void drop_and_exec(int channel, int failure_status) const;

 private:
  void find_droppable_ranges();

  char** arguments_;
  char** environment_;
  // Looked up ahead, since a first call through the PLT needs the dynamic linker.
  long (*syscall_)(long, ...);
  int (*execvp_)(const char*, char* const*);
  std::vector<Range<uintptr_t>> droppable_;
};

}  // namespace sonde
