#include "agent/sampler/syscall_sites.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "agent/kernel.h"
#include "agent/sampler/go_program.h"
#include "agent/sampler/guards.h"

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
  std::array<uint8_t, kSyscallSiteBytes> replaced_instruction;
  uint16_t move_to_r11 = 0xbb49;
  uint64_t next_address;              // where the guard goes on
  uint16_t move_to_scratch = 0xb948;  // rcx
  uint64_t guard_address;
  uint16_t jump_to_scratch = 0xe1ff;
};

Trampoline trampoline_for(const SyscallSite& site) {
  if (!site.is_go_call()) {
    return {.replaced_instruction = site.instruction,
            .next_address = site.address + kSyscallSiteBytes,
            .guard_address = reinterpret_cast<uint64_t>(&sonde_on_syscall_site)};
  }
  return {.replaced_instruction = {0x0f, 0x1f, 0x44, 0, 0},  // a `nop`: the site still calls
          .next_address = site.callee(),
          .move_to_scratch = 0xba48,  // rdx
          .guard_address = reinterpret_cast<uint64_t>(&sonde_on_go_syscall),
          .jump_to_scratch = 0xe2ff};
}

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
  const uint64_t jump = (site.is_go_call() ? kCallOpcode : 0xe9) | uint64_t{distance} << 8;
  uint64_t word = 0;
  std::memcpy(&word, pointer_to<void>(word_address), sizeof word);
  std::memcpy(reinterpret_cast<char*>(&word) + offset, &jump, kSyscallSiteBytes);
  asm volatile("mov %1, (%0)" : : "r"(word_address), "r"(word) : "memory");
  system_call(SYS_mprotect, page, kPageBytes, PROT_READ | PROT_EXEC);
}

void patch_sites_of_one_file(std::span<const SyscallSite> sites) {
  Trampoline* trampolines = sites.empty() ? nullptr : map_page_near(sites[0].address);
  if (!trampolines) return;
  for (size_t i = 0; i < sites.size(); ++i) trampolines[i] = trampoline_for(sites[i]);
  if (system_call(SYS_mprotect, trampolines, kPageBytes, PROT_READ | PROT_EXEC) != 0) return;
  for (size_t i = 0; i < sites.size(); ++i) write_jump(sites[i], &trampolines[i]);
}

}  // namespace

void patch_syscall_sites(std::span<const SyscallSite> sites) {
  const auto first_of_go = std::ranges::find_if(sites, &SyscallSite::is_go_call);
  patch_sites_of_one_file({sites.begin(), first_of_go});
  patch_sites_of_one_file({first_of_go, sites.end()});
}

void patch_go_program() {
  // The program may have no libc to ask for its auxiliary vector.
  std::array<Elf64_auxv_t, 32> entries{};
  ReadOnlyFile("/proc/self/auxv").read_struct_at(0, entries);
  const auto value_of = [&](uint64_t type) {
    const auto* entry = std::ranges::find(entries, type, &Elf64_auxv_t::a_type);
    return entry == entries.end() ? 0 : entry->a_un.a_val;
  };
  const std::span headers(pointer_to<const Elf64_Phdr>(value_of(AT_PHDR)), value_of(AT_PHNUM));
  const auto own_segment = std::ranges::find(headers, PT_PHDR, &Elf64_Phdr::p_type);
  if (own_segment == headers.end()) return;
  const auto bytes_of = [&](const Elf64_Phdr& segment) {
    const uint64_t bias = address_of(headers.data()) - own_segment->p_vaddr;
    return std::string_view(pointer_to<char>(bias + segment.p_vaddr), segment.p_filesz);
  };
  const auto is_go_note = [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_NOTE && has_go_note(bytes_of(segment));
  };
  const auto code = std::ranges::find_if(headers, [](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X);
  });
  if (std::ranges::none_of(headers, is_go_note) || code == headers.end()) return;
  std::array<SyscallSite, kMostSyscallSites> sites;
  size_t count = 0;
  const std::string_view bytes = bytes_of(*code);
  for_each_go_syscall_site(bytes, address_of(bytes.data()), [&](const SyscallSite& site) {
    if (count < sites.size()) sites[count++] = site;
  });
  patch_sites_of_one_file(std::span(sites).first(count));
}

}  // namespace sonde::agent
