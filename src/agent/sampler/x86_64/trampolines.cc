#include <cstring>

#include "agent/kernel.h"
#include "agent/sampler/guards.h"
#include "agent/sampler/processor.h"

// A patched site jumps here with the registers of its system call, and in r11 the address of its
// `syscall` instruction. That instruction destroys r11 and rcx, so the program has nothing in them.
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

// It stands before Go's function for system calls, whose address is in r11, and gets its arguments
// in rax, rbx, rcx and rdi. A goroutine's stack has no room for a guard, so all it does is to
// silence the ticks before a seccomp filter is installed.
asm(R"(
    .text
    .hidden sonde_on_go_syscall
sonde_on_go_syscall:
    mov $1, %edx                         # seccomp: SECCOMP_SET_MODE_FILTER
    cmp $317, %rax
    je 1f
    mov $22, %edx                        # prctl: PR_SET_SECCOMP
    cmp $157, %rax
    jne 3f
1:  cmp %rdx, %rbx
    jne 3f
    test %rdi, %rdi                      # without a filter it only asks whether it could have one
    jz 3f
    lock orb $1, sonde_ticks_are_silenced(%rip)
    mov $0x1000000, %edx                 # the filter may be for other threads too
2:  cmpl $0, sonde_running_tick_count(%rip)
    je 3f
    pause
    dec %edx
    jnz 2b
3:  jmp *%r11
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
extern "C" [[gnu::visibility("hidden")]] void sonde_on_go_syscall();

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
  std::array<uint8_t, SyscallSite::kBytes> replaced_instruction;
  uint16_t move_to_r11 = 0xbb49;
  uint64_t next_address;              // where the guard goes on
  uint16_t move_to_scratch = 0xb948;  // rcx
  uint64_t guard_address;
  uint16_t jump_to_scratch = 0xe1ff;
};

Trampoline trampoline_for(const SyscallSite& site) {
  if (!site.is_of_go()) {
    return {.replaced_instruction = site.instruction,
            .next_address = site.address + SyscallSite::kBytes,
            .guard_address = reinterpret_cast<uint64_t>(&sonde_on_syscall_site)};
  }
  return {.replaced_instruction = {0x0f, 0x1f, 0x44, 0, 0},  // a `nop`: the site still calls
          .next_address = site.callee(),
          .move_to_scratch = 0xba48,  // rdx
          .guard_address = reinterpret_cast<uint64_t>(&sonde_on_go_syscall),
          .jump_to_scratch = 0xe2ff};
}

}  // namespace

uint64_t jump_reach_bytes() { return INT32_MAX - kSmallPageBytes; }

void write_trampoline(const SyscallSite& site, uint64_t address) {
  static_assert(sizeof(Trampoline) <= kTrampolineBytes);
  *pointer_to<Trampoline>(address) = trampoline_for(site);
}

// It is one store, within one cache line.
void write_jump(const SyscallSite& site, uint64_t trampoline_address) {
  constexpr uint64_t kLineBytes = 64;
  const uint64_t word_address = std::min(site.address, (site.address | (kLineBytes - 1)) - 7);
  const uint64_t offset = site.address - word_address;
  if (offset + SyscallSite::kBytes > sizeof(uint64_t)) return;
  const auto distance =
      static_cast<uint32_t>(trampoline_address - site.address - SyscallSite::kBytes);
  const uint64_t jump =
      (site.is_of_go() ? host::kCallOpcode : host::kJumpOpcode) | uint64_t{distance} << 8;
  uint64_t word = 0;
  std::memcpy(&word, pointer_to<void>(word_address), sizeof word);
  std::memcpy(reinterpret_cast<char*>(&word) + offset, &jump, SyscallSite::kBytes);
  asm volatile("mov %1, (%0)" : : "r"(word_address), "r"(word) : "memory");
}

}  // namespace sonde::agent
