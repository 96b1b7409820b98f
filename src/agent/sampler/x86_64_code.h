#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace sonde::x86_64 {

// r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip and the flags, as a signal's frame has
// them.
using EntryRegisters = std::array<uint64_t, 18>;
inline constexpr size_t kEntrySpIndex = 15;
inline constexpr size_t kEntryPcIndex = 16;

inline constexpr std::string_view kSystemCall = "\x0f\x05";
inline constexpr uint8_t kCallOpcode = 0xe8;
inline constexpr uint8_t kJumpOpcode = 0xe9;

// An instruction that a jump can take the place of: one that is followed by `syscall`, or a call of
// the function through which Go makes a program's system calls.
struct SyscallSite {
  static constexpr size_t kBytes = 5;

  uint64_t address;
  std::array<uint8_t, kBytes> instruction;

  static SyscallSite before(size_t end, std::string_view code, uint64_t address) {
    SyscallSite site{address + end - kBytes};
    __builtin_memcpy(site.instruction.data(), &code[end - kBytes], kBytes);
    return site;
  }
  bool is_of_go() const { return instruction[0] == kCallOpcode; }
  uint64_t callee() const {
    int32_t distance = 0;
    __builtin_memcpy(&distance, &instruction[1], sizeof distance);
    return address + kBytes + distance;
  }
  // `present` has it and the system call. A jump is an earlier agent's patch.
  bool is_patchable(std::string_view present) const {
    if (is_of_go()) return present.starts_with(static_cast<char>(kCallOpcode));
    const std::string_view own(reinterpret_cast<const char*>(instruction.data()), kBytes);
    return present.ends_with(kSystemCall) &&
           (present.starts_with(own) || present.starts_with(static_cast<char>(kJumpOpcode)));
  }
};

// Visits the places where libc makes a system call that the agent has to guard, or may do so, as in
// `syscall`. The code starts at `address`.
template <class Visit>
void for_each_libc_site(std::string_view code, uint64_t address, Visit visit) {
  using namespace std::string_view_literals;
  // Each ends with an instruction of five bytes that works at any address.
  static constexpr std::array kPatterns = {
      "\xb8\x83\0\0\0"sv,                                // sigaltstack
      "\xb8\x0d\0\0\0"sv,                                // rt_sigaction
      "\xb8\x9d\0\0\0"sv,                                // prctl
      "\xb8\x3d\x01\0\0"sv,                              // seccomp
      "\xb8\x65\0\0\0"sv,                                // ptrace
      "\x4d\x89\xc2\x4d\x89\xc8\x4c\x8b\x4c\x24\x08"sv,  // glibc's `syscall`
  };
  for (size_t at = 0; (at = code.find(kSystemCall, at)) != std::string_view::npos; ++at) {
    const std::string_view before = code.substr(0, at);
    if (std::ranges::any_of(kPatterns, [&](auto pattern) { return before.ends_with(pattern); })) {
      visit(SyscallSite::before(at, code, address));
    }
  }
}

// The same for Go. The last comes first, since the runtime's own calls, which need no guard, lie
// before those of the package `syscall`.
template <class Visit>
void for_each_go_site(std::string_view code, uint64_t address, Visit visit) {
  // It moves its arguments from Go's registers to the kernel's.
  constexpr std::string_view kFunctionStart =
      "\x49\x89\xf2\x48\x89\xfa\x48\x89\xce\x48\x89\xdf\x0f\x05";
  const size_t function = code.find(kFunctionStart);
  if (function == std::string_view::npos) return;
  for (size_t end = code.size(); end >= SyscallSite::kBytes; --end) {
    const SyscallSite site = SyscallSite::before(end, code, address);
    if (site.is_of_go() && site.callee() == address + function) visit(site);
  }
}

// Whether the code makes the system call io_uring_setup by itself, and not through libc.
inline bool sets_up_io_uring(std::string_view code) {
  using namespace std::string_view_literals;
  constexpr std::string_view kCallNumber = "\xa9\x01\0\0"sv;  // 425
  constexpr size_t kLongestGapBytes = 64;
  for (size_t at = 0; (at = code.find(kCallNumber, at)) != std::string_view::npos; ++at) {
    // `mov` to a register, as compilers encode it.
    const bool is_moved = at > 0 && (code[at - 1] & 0xf8) == 0xb8;
    if (is_moved && code.substr(at, kLongestGapBytes).find(kSystemCall) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace sonde::x86_64
