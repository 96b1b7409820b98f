#pragma once

#include <elf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace sonde::agent {

inline long enter_kernel(long number, const std::array<long, 6>& words) {
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = words[0];
  register long x1 asm("x1") = words[1];
  register long x2 asm("x2") = words[2];
  register long x3 asm("x3") = words[3];
  register long x4 asm("x4") = words[4];
  register long x5 asm("x5") = words[5];
  asm volatile("svc #0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
}

// There may be no libc to ask. madvise refuses an address that does not start a page.
inline uint64_t page_bytes() {
  constexpr long kLargestBytes = 64 << 10;
  static std::atomic<long> known_bytes;
  long bytes = known_bytes.load(std::memory_order_relaxed);
  if (bytes != 0) return bytes;
  bytes = 4 << 10;
  while (bytes < kLargestBytes && enter_kernel(SYS_madvise, {bytes, 0, MADV_NORMAL}) != 0) {
    bytes *= 4;
  }
  known_bytes.store(bytes, std::memory_order_relaxed);
  return bytes;
}

// Instructions have a cache of their own, which stores do not reach.
inline void publish_code(uint64_t address, uint64_t size_bytes) {
  for (uint64_t at = address; at < address + size_bytes; at += 4) {
    asm volatile("dc cvau, %0; dsb ish; ic ivau, %0" : : "r"(at) : "memory");
  }
  asm volatile("dsb ish; isb" : : : "memory");
}

inline constexpr std::string_view kCycleClockSource = "arch_sys_counter";

inline int64_t read_cycles() {
  int64_t cycles = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(cycles));
  return cycles;
}

// The counter may move only every 40 ns, in which a block can pass from one thread to another. So
// this waits for it to move.
inline int64_t read_cycles_in_order() {
  asm volatile("dsb ishld; isb" : : : "memory");
  const int64_t first = read_cycles();
  int64_t cycles = first;
  while (cycles <= first) cycles = read_cycles();
  return cycles;
}

inline bool can_read_cycles_in_order() { return true; }

inline void finish_instructions() { asm volatile("isb" : : : "memory"); }

// GCC puts the frame record at the bottom of a frame, so that does not tell.
[[gnu::always_inline]] inline uint64_t callers_stack_pointer() {
  return reinterpret_cast<uint64_t>(__builtin_dwarf_cfa());
}

using SavedOffset = int32_t;

class ReturnSlot {
 public:
  int32_t offset() const { return offset_; }
  bool set(int32_t wanted) { return (offset_ = wanted) <= -8; }

 private:
  int32_t offset_ = -8;
};

inline constexpr std::array<uint32_t, 3> kAddressRelocations = {
    R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};

}  // namespace sonde::agent
