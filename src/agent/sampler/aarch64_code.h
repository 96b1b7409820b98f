#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace sonde::aarch64 {

// x0 to x30, sp, pc and the flags, as a signal's frame has them.
using EntryRegisters = std::array<uint64_t, 34>;
inline constexpr size_t kEntrySpIndex = 31;
inline constexpr size_t kEntryPcIndex = 32;

inline constexpr std::string_view kSystemCall{"\x01\0\0\xd4", 4};  // svc #0

inline uint32_t word_in(std::string_view code, size_t offset) {
  uint32_t word = 0;
  __builtin_memcpy(&word, &code[offset], sizeof word);
  return word;
}

// The instruction before `svc`. That itself stays, so that a wait has its place in the program.
struct SyscallSite {
  static constexpr size_t kBytes = 4;

  uint64_t address;
  uint32_t instruction;
  bool has_go_stack;

  bool is_of_go() const { return has_go_stack; }
  bool is_patchable(std::string_view present) const {
    return present.size() == 2 * kBytes && present.ends_with(kSystemCall) &&
           (word_in(present, 0) == instruction || word_in(present, 0) >> 26 == 0b101);
  }
};

// No branch, and nothing that counts from its own address.
inline bool works_at_any_address(uint32_t instruction) {
  return (instruction & 0x1c000000) != 0x14000000 && (instruction & 0x1f000000) != 0x10000000 &&
         (instruction & 0x3b000000) != 0x18000000;
}

inline bool moves_number_to_x8(uint32_t instruction, uint32_t number) {
  return (instruction & 0x7fffffff) == (0x52800008 | number << 5);
}

// Calls `visit(offset)` for each `svc` with an instruction that `is_sign` shortly before it, and no
// other `svc` between.
template <class IsSign, class Visit>
void for_each_system_call(std::string_view code, size_t most_gap_bytes, IsSign is_sign,
                          Visit visit) {
  const uint32_t system_call = word_in(kSystemCall, 0);
  for (size_t at = 4; at + 4 <= code.size(); at += 4) {
    if (word_in(code, at) != system_call) continue;
    for (size_t gap = 4; gap <= std::min(at, most_gap_bytes); gap += 4) {
      if (word_in(code, at - gap) == system_call) break;
      if (!is_sign(word_in(code, at - gap))) continue;
      visit(at);
      break;
    }
  }
}

template <class IsSign, class Visit>
void for_each_site(std::string_view code, uint64_t address, bool is_go, IsSign is_sign,
                   Visit visit) {
  constexpr size_t kMostGapBytes = 48;
  for_each_system_call(code, kMostGapBytes, is_sign, [&](size_t at) {
    const SyscallSite site{address + at - 4, word_in(code, at - 4), is_go};
    if (works_at_any_address(site.instruction)) visit(site);
  });
}

template <class Visit>
void for_each_libc_site(std::string_view code, uint64_t address, Visit visit) {
  const auto is_sign = [](uint32_t instruction) {
    // ptrace, sigaltstack, rt_sigaction, prctl and seccomp
    for (const uint32_t number : {117, 132, 134, 167, 277}) {
      if (moves_number_to_x8(instruction, number)) return true;
    }
    return instruction == 0x2a0003e8 || instruction == 0xaa0003e8;  // in `syscall`: mov x8, x0
  };
  for_each_site(code, address, false, is_sign, visit);
}

template <class Visit>
void for_each_go_site(std::string_view code, uint64_t address, Visit visit) {
  // The number comes from the first argument: on the stack, alone or in a pair, or in x0.
  const auto is_sign = [](uint32_t instruction) {
    return instruction == 0xf94007e8 || instruction == 0xa94083e8 || instruction == 0xaa0003e8;
  };
  for_each_site(code, address, true, is_sign, visit);
}

inline bool sets_up_io_uring(std::string_view code) {
  constexpr size_t kMostGapBytes = 96;
  bool is_found = false;
  for_each_system_call(
      code, kMostGapBytes,
      [](uint32_t instruction) { return moves_number_to_x8(instruction, 425); },
      [&](size_t /*offset*/) { is_found = true; });
  return is_found;
}

}  // namespace sonde::aarch64
