#pragma once

#include <cpuid.h>
#include <elf.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace sonde::agent {

// Returns the negated errno on failure.
inline long enter_kernel(long number, const std::array<long, 6>& words) {
  register long fourth asm("r10") = words[3];
  register long fifth asm("r8") = words[4];
  register long sixth asm("r9") = words[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

constexpr uint64_t page_bytes() { return 4096; }

// Call it after writing code.
inline void publish_code(uint64_t /*address*/, uint64_t /*size_bytes*/) {}

// The kernel's name for the counter of cycles.
inline constexpr std::string_view kCycleClockSource = "tsc";

// It may run ahead of the load by which this thread learnt of another's work.
inline int64_t read_cycles() { return static_cast<int64_t>(__builtin_ia32_rdtsc()); }

// Later than any reading of another thread that this one has heard of since. It takes three times
// as long.
inline int64_t read_cycles_in_order() {
  unsigned cpu = 0;
  return static_cast<int64_t>(__builtin_ia32_rdtscp(&cpu));
}

inline bool can_read_cycles_in_order() {
  constexpr unsigned kHasRdtscp = 1U << 27;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(0x80000001, &unused, &unused, &unused, &features) && (features & kHasRdtscp);
}

// No later instruction starts before the earlier ones are done.
inline void finish_instructions() { asm volatile("lfence" : : : "memory"); }

// The stack pointer before the call of the function that this is inlined into.
[[gnu::always_inline]] inline uint64_t callers_stack_pointer() {
  return reinterpret_cast<uint64_t>(__builtin_frame_address(0)) + 16;
}

// Wide enough for where compilers save the frame pointer, from the CFA.
using SavedOffset = int16_t;

// Where a frame has its return address, from the CFA.
struct ReturnSlot {
  static constexpr int32_t offset() { return -8; }
  // False if a frame cannot have it there.
  static constexpr bool set(int32_t wanted) { return wanted == offset(); }
};

// The relocations that put a function's address in a word. The first may be done lazily.
inline constexpr std::array<uint32_t, 3> kAddressRelocations = {R_X86_64_JUMP_SLOT,
                                                                R_X86_64_GLOB_DAT, R_X86_64_64};

}  // namespace sonde::agent
