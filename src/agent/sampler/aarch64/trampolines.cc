#include "agent/kernel.h"
#include "agent/sampler/guards.h"
#include "agent/sampler/processor.h"

// A trampoline calls one of these with the registers of its system call, having saved x16 and x30.
// `svc` keeps all but x0, even the flags. They leave 1 in x16 if the call has been made.
//
// A goroutine's stack has no room for a guard, so all that the second does is to silence the ticks
// before a seccomp filter is installed. Go keeps nothing in x17.
asm(R"(
    .text
    .hidden sonde_on_syscall_site
sonde_on_syscall_site:
    .irp number, 117, 132, 134, 167, 277  // ptrace, sigaltstack, rt_sigaction, prctl, seccomp
    sub x16, x8, #\number
    cbz x16, 1f
    .endr
    mov x16, #0
    ret
1:  stp x29, x30, [sp, #-176]!
    mrs x16, nzcv
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18
    str x\n, [sp, #16 + \n * 8]
    .endr
    add x0, sp, #16
    bl sonde_guard_syscall_site
    and x30, x0, #1
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18
    ldr x\n, [sp, #16 + \n * 8]
    .endr
    msr nzcv, x16
    mov x16, x30
    ldp x29, x30, [sp], #176
    ret

    .hidden sonde_on_go_syscall
sonde_on_go_syscall:
    mov x16, #1                           // seccomp: SECCOMP_SET_MODE_FILTER
    cmp x8, #277
    b.eq 1f
    mov x16, #22                          // prctl: PR_SET_SECCOMP
    cmp x8, #167
    b.ne 3f
1:  cmp x0, x16
    b.ne 3f
    cbz x2, 3f                            // without a filter it only asks whether it could have one
    adr x16, sonde_ticks_are_silenced
    mov w17, #1
    stlrb w17, [x16]
    mov w17, #0x1000000                   // the filter may be for other threads too
2:  adr x16, sonde_running_tick_count
    ldar w16, [x16]
    cbz w16, 3f
    isb
    subs w17, w17, #1
    b.ne 2b
3:  mov x16, #0
    ret
)");

namespace sonde::agent {

extern "C" [[gnu::visibility("hidden")]] void sonde_on_syscall_site();
extern "C" [[gnu::visibility("hidden")]] void sonde_on_go_syscall();

// `x` has the saved registers.
extern "C" [[gnu::visibility("hidden"), gnu::used]] bool sonde_guard_syscall_site(long* x) {
  const std::optional<long> result = guard_system_call(x[8], x[0], x[1], x[2]);
  if (result) x[0] = *result;
  return result.has_value();
}

namespace {

uint32_t branch(uint64_t from, uint64_t to) { return 0x14000000 | ((to - from) >> 2 & 0x3ffffff); }

// The first 16 bytes below the stack pointer are left alone: Go has a frame pointer there.
struct Trampoline {
  uint32_t replaced_instruction;
  uint32_t save = 0xa9be7bf0;          // stp x16, x30, [sp, #-32]!
  uint32_t load_guard = 0x58000110;    // ldr x16, guard_address
  uint32_t call_guard = 0xd63f0200;    // blr x16
  uint32_t skip_if_made = 0xb5000070;  // cbnz x16, restore_again
  uint32_t restore = 0xa8c27bf0;       // ldp x16, x30, [sp], #32
  uint32_t jump_to_call;
  uint32_t restore_again = 0xa8c27bf0;
  uint32_t jump_past_call;
  uint64_t guard_address;
};
static_assert(sizeof(Trampoline) == kTrampolineBytes);

}  // namespace

uint64_t jump_reach_bytes() { return (128 << 20) - kSmallPageBytes; }

void write_trampoline(const SyscallSite& site, uint64_t address) {
  const uint64_t call = site.address + SyscallSite::kBytes;
  *pointer_to<Trampoline>(address) = {
      .replaced_instruction = site.instruction,
      .jump_to_call = branch(address + offsetof(Trampoline, jump_to_call), call),
      .jump_past_call = branch(address + offsetof(Trampoline, jump_past_call), call + 4),
      .guard_address = reinterpret_cast<uint64_t>(site.is_of_go() ? &sonde_on_go_syscall
                                                                  : &sonde_on_syscall_site)};
}

void write_jump(const SyscallSite& site, uint64_t trampoline_address) {
  std::atomic_ref(*pointer_to<uint32_t>(site.address)) = branch(site.address, trampoline_address);
}

}  // namespace sonde::agent
