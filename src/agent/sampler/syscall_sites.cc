#include "agent/sampler/syscall_sites.h"

#include <cstring>

#include "agent/sampler/guards.h"

// It gets the registers of a system call, and in r11 the address of its `syscall` instruction. That
// instruction destroys r11 and rcx, so the program has nothing in them.
asm(R"(
    .text
    .hidden sonde_on_syscall_site
sonde_on_syscall_site:
    .irp number, 13, 101, 131, 157, 317  # rt_sigaction, ptrace, sigaltstack, prctl, seccomp
    cmp $\number, %eax
    je 1f
    .endr
    jmp *%r11
1:  lea -128(%rsp), %rsp                 # the caller's red zone
    .irp register, rbp, r9, r8, r10, r11, rdx, rsi, rdi, rax
    push %\register
    .endr
    mov %rsp, %rbp
    mov %rsp, %rdi
    and $-16, %rsp
    call sonde_guard_syscall_site
    mov %rbp, %rsp
    .irp register, rax, rdi, rsi, rdx, r11, r10, r8, r9, rbp
    pop %\register
    .endr
    lea 128(%rsp), %rsp
    jmp *%r11
)");

namespace sonde::agent {

struct SavedCall {
  long number_or_result;
  long first;
  long second;
  long third;
  uint64_t next_instruction;
};

extern "C" [[gnu::visibility("hidden")]] void sonde_on_syscall_site();

extern "C" [[gnu::visibility("hidden"), gnu::used]] void sonde_guard_syscall_site(SavedCall& call) {
  constexpr uint64_t kSystemCallBytes = 2;
  if (const auto result =
          guard_system_call(call.number_or_result, call.first, call.second, call.third)) {
    call.number_or_result = *result;
    call.next_instruction += kSystemCallBytes;
  }
}

namespace {

struct [[gnu::packed]] Trampoline {
  std::array<uint8_t, kSyscallSiteBytes> replaced_instruction;
  uint16_t move_to_r11 = 0xbb49;
  uint64_t system_call_address;
  uint16_t move_to_rcx = 0xb948;
  uint64_t guard_address;
  uint16_t jump_to_rcx = 0xe1ff;
};

// Within reach of a jump of 32 bits. Null if no such page is free.
Trampoline* map_page_near(uint64_t address) {
  constexpr uint64_t kStepBytes = 1 << 16;
  constexpr uint64_t kMostDistanceBytes = 1 << 30;
  for (uint64_t distance = kStepBytes; distance < std::min(kMostDistanceBytes, address);
       distance += kStepBytes) {
    const uint64_t wanted = (address - distance) & -kPageBytes;
    const long page = system_call(SYS_mmap, wanted, kPageBytes, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page < 0) break;
    if (page - address + kMostDistanceBytes < 2 * kMostDistanceBytes) {
      return pointer_to<Trampoline>(page);
    }
    system_call(SYS_munmap, page, kPageBytes);
  }
  return nullptr;
}

// Other threads may be running there, so it is one store, within one cache line.
void write_jump(const SyscallSite& site, const Trampoline* target) {
  constexpr uint64_t kLineBytes = 64;
  const uint64_t word_address = std::min(site.address, (site.address | (kLineBytes - 1)) - 7);
  const uint64_t offset = site.address - word_address;
  const uint64_t page = site.address & -kPageBytes;
  if (offset + kSyscallSiteBytes > sizeof(uint64_t) ||
      system_call(SYS_mprotect, page, kPageBytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
    return;
  }
  const auto distance =
      static_cast<uint32_t>(address_of(target) - site.address - kSyscallSiteBytes);
  const uint64_t jump = 0xe9 | uint64_t{distance} << 8;
  uint64_t word = 0;
  std::memcpy(&word, pointer_to<void>(word_address), sizeof word);
  std::memcpy(reinterpret_cast<char*>(&word) + offset, &jump, kSyscallSiteBytes);
  asm volatile("mov %1, (%0)" : : "r"(word_address), "r"(word) : "memory");
  system_call(SYS_mprotect, page, kPageBytes, PROT_READ | PROT_EXEC);
}

}  // namespace

void patch_syscall_sites(std::span<const SyscallSite> sites) {
  Trampoline* trampolines = sites.empty() ? nullptr : map_page_near(sites[0].address);
  if (!trampolines) return;
  for (size_t i = 0; i < sites.size(); ++i) {
    trampolines[i] = {.replaced_instruction = sites[i].instruction,
                      .system_call_address = sites[i].address + kSyscallSiteBytes,
                      .guard_address = reinterpret_cast<uint64_t>(&sonde_on_syscall_site)};
  }
  if (system_call(SYS_mprotect, trampolines, kPageBytes, PROT_READ | PROT_EXEC) != 0) return;
  for (size_t i = 0; i < sites.size(); ++i) write_jump(sites[i], &trampolines[i]);
}

}  // namespace sonde::agent
