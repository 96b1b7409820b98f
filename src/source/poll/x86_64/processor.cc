#include "source/poll/processor.h"

#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

// A StubData follows this code, which avoids the thread's own stack: that may be full.
asm(R"(
    .pushsection .rodata
    .balign 8
    .hidden sonde_stub_begin, sonde_stub_end
sonde_stub_begin:
    xor %edi, %edi                    # mmap: a stack, and room for the agent above it
    mov .Lmapped_bytes(%rip), %rsi
    mov $3, %edx
    mov $0x4022, %r10d
    or $-1, %r8
    xor %r9d, %r9d
    mov $9, %eax
    syscall
    test %rax, %rax
    js .Lgive_up
    mov %rax, %rbx
    add .Lstack_bytes(%rip), %rax
    mov %rax, %rsp
    mov .Lentry(%rip), %rbp
    mov .Lcode_id(%rip), %rdi
    test %rdi, %rdi
    js .Lenter
    mov %rsp, %rsi                    # shmat: read-only, executable, over what is there
    mov $0xd000, %edx
    mov $30, %eax
    syscall
    test %rax, %rax
    js .Lgive_up
    add %rax, %rbp
.Lenter:
    lea .Lrequest(%rip), %rdi
    mov %rbx, %rsi
    cld
    call *%rbp
.Lgive_up:
    lea .Lrequest+136(%rip), %rsp     # nothing after this changes the flags
    popfq
    mov .Lrequest+120(%rip), %rsp
    mov $2, %edi                      # rt_sigprocmask: SIG_SETMASK
    lea .Lrequest+144(%rip), %rsi
    mov $0, %edx
    mov $8, %r10d
    mov $14, %eax
    syscall
    .set .Loffset, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    mov .Lrequest+.Loffset(%rip), %\register
    .set .Loffset, .Loffset + 8
    .endr
    jmp *.Lrequest+128(%rip)
    .balign 8
sonde_stub_end:
    .set .Lmapped_bytes, sonde_stub_end
    .set .Lstack_bytes, sonde_stub_end + 8
    .set .Lentry, sonde_stub_end + 16
    .set .Lcode_id, sonde_stub_end + 24
    .set .Lrequest, sonde_stub_end + 32
    .popsection
)");
extern "C" const char sonde_stub_begin[], sonde_stub_end[];

namespace sonde {
namespace {

// An idle CPU ran the thread just before our stop, which then interrupted its system call. If that
// was a wait, it had only just begun, and can safely be restarted.
void restart_interrupted_wait(int32_t tid, user_regs_struct registers) {
  constexpr int64_t kRestartUnlessHandled = -514;
  if (static_cast<int64_t>(registers.rax) != -EINTR || registers.orig_rax == SYS_close) return;
  registers.rax = kRestartUnlessHandled;
  ptrace(PTRACE_SETREGS, tid, 0L, &registers);
}

}  // namespace

uint32_t signal_frame_bytes() {
  constexpr uint32_t kWithAvx512Bytes = 3632;
  // The kernel's figure has room for AMX, which is saved only in the few programs that ask for it.
  constexpr uint32_t kAmxBytes = 8192;
  const auto bytes = static_cast<uint32_t>(getauxval(AT_MINSIGSTKSZ));
  return bytes == 0 ? kWithAvx512Bytes : bytes % kAmxBytes;
}

std::string_view entry_stub_code() { return {&sonde_stub_begin[0], &sonde_stub_end[0]}; }

Diversion read_stopped_thread(int32_t tid, const EntryStub& /*stub*/,
                              host::EntryRegisters& registers) {
  constexpr uint64_t kCodeSegmentOf64Bits = 0x33;
  user_regs_struct now{};
  if (ptrace(PTRACE_GETREGS, tid, 0L, &now) != 0) return Diversion::kNotNow;
  if (static_cast<int64_t>(now.orig_rax) >= 0) {
    restart_interrupted_wait(tid, now);
    return static_cast<int64_t>(now.rax) > 0 ? Diversion::kMetSystemCall : Diversion::kNotNow;
  }
  registers = {now.r8,  now.r9,  now.r10, now.r11, now.r12, now.r13, now.r14, now.r15, now.rdi,
               now.rsi, now.rbp, now.rbx, now.rdx, now.rax, now.rcx, now.rsp, now.rip, now.eflags};
  return now.cs == kCodeSegmentOf64Bits ? Diversion::kDone : Diversion::kNotNow;
}

bool save_what_calls_destroy(int32_t /*tid*/, const EntryStub& /*stub*/, uint64_t /*signal_mask*/,
                             host::EntryRegisters& /*registers*/) {
  return true;
}

bool move_stopped_thread(int32_t tid, uint64_t pc) {
  return ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rip), pc) == 0;
}

}  // namespace sonde
