#include "agent/sampler/signal_stack.h"

#include <atomic>

#include "agent/kernel.h"

namespace sonde::agent {
namespace {

// gVisor never grows a mapping.
constexpr uint64_t kInitialBytes = 256 << 10;
constexpr uint64_t kGrownBytes = 64 << 20;
// The kernel fills the address space from the libraries on, so the gap below each stack stays free.
// Any further away, ThreadSanitizer and MemorySanitizer would refuse to start.
constexpr uint64_t kDistanceFromLibrariesBytes = uint64_t{256} << 30;

std::atomic<uint64_t> stack_count;

long map_stack(uint64_t wanted_address, int more_flags) {
  return system_call(SYS_mmap, wanted_address, kInitialBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | more_flags, -1, 0);
}

}  // namespace

stack_t map_signal_stack() {
  const uint64_t end = (address_of(&stack_count) & -kGrownBytes) - kDistanceFromLibrariesBytes -
                       stack_count++ * kGrownBytes;
  long start = map_stack(end - kInitialBytes, MAP_GROWSDOWN);
  if (start + kInitialBytes == end) return {pointer_to<void>(end - kGrownBytes), 0, kGrownBytes};

  // The program has taken that place. A stack among other mappings needs a guard page.
  if (start >= 0) system_call(SYS_munmap, start, kInitialBytes);
  start = map_stack(0, 0);
  if (start < 0) return {};
  system_call(SYS_mprotect, start, kPageBytes, PROT_NONE);
  return {pointer_to<void>(start + kPageBytes), 0, kInitialBytes - kPageBytes};
}

}  // namespace sonde::agent
