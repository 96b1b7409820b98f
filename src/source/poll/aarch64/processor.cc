#include "source/poll/processor.h"

#include <elf.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cstring>

// A StubData follows this code. No instruction jumps far without a spare register, so to give up,
// the stub makes a signal's frame and returns through that. Only without any memory does it put
// that on the thread's own stack, which may be full.
asm(R"(
    .pushsection .rodata
    .balign 8
    .globl sonde_stub_begin, sonde_stub_return, sonde_stub_end
    .hidden sonde_stub_begin, sonde_stub_return, sonde_stub_end
sonde_stub_begin:
    adr x19, sonde_stub_end
    mov x0, #0                        // mmap: a stack, and room for the agent above it
    ldp x1, x22, [x19]
    mov x2, #3
    mov x3, #0x4022
    mov x4, #-1
    mov x5, #0
    mov x8, #222
    svc #0
    tbnz x0, #63, .Lno_memory
    mov x20, x0
    add x1, x0, x22
    mov sp, x1
    ldp x21, x0, [x19, #16]           // the entry, and the id of the code
    tbnz x0, #63, .Lenter
    mov x2, #0xd000                   // shmat: read-only, executable, over what is there
    mov x8, #196
    svc #0
    tbnz x0, #63, .Lgive_up
    add x21, x21, x0
.Lenter:
    add x0, x19, #32
    mov x1, x20
    blr x21
    b .Lgive_up
.Lno_memory:
    ldr x0, [x19, #32 + 31 * 8]
    mov sp, x0
.Lgive_up:
    sub sp, sp, #1152                 // Go has a word below the stack pointer
    add x0, sp, #312                  // the registers
    add x1, x19, #32
    mov x2, #34
1:  ldr x3, [x1], #8
    str x3, [x0], #8
    subs x2, x2, #1
    b.ne 1b
    ldr x3, [x1]
    str x3, [sp, #168]                // the signal mask
    mov w3, #-1
    str w3, [sp, #152]                // flags that leave the alternate stack as it is
    add x0, sp, #592
    ldr x3, .Lvector_header
    mrs x4, fpsr
    mrs x5, fpcr
    orr x4, x4, x5, lsl #32
    stp x3, x4, [x0], #16
    st1 {v0.16b - v3.16b}, [x0], #64
    st1 {v4.16b - v7.16b}, [x0], #64
    st1 {v8.16b - v11.16b}, [x0], #64
    st1 {v12.16b - v15.16b}, [x0], #64
    st1 {v16.16b - v19.16b}, [x0], #64
    st1 {v20.16b - v23.16b}, [x0], #64
    st1 {v24.16b - v27.16b}, [x0], #64
    st1 {v28.16b - v31.16b}, [x0], #64
    str xzr, [x0]
sonde_stub_return:
    mov x8, #139                      // rt_sigreturn
    svc #0
    .balign 8
.Lvector_header:
    .word 0x46508001, 528
sonde_stub_end:
    .popsection
)");
extern "C" const char sonde_stub_begin[], sonde_stub_return[], sonde_stub_end[];

namespace sonde {
namespace {

constexpr int kStreamingVectorsSet = 0x40b;
constexpr int kShadowStackSet = 0x410;
// After a branch through a register, these flags demand a landing pad of the next instruction.
constexpr uint64_t kBranchTypeFlags = 3 << 10;

// The kernel's user_sve_header, and what follows it. No processor has longer vectors than 512 bits.
struct SveSet {
  uint32_t size;
  uint32_t most_size;
  uint16_t vector_bytes;
  uint16_t most_vector_bytes;
  uint16_t flags;
  alignas(16) std::array<char, SVE_SIG_REGS_SIZE(4)> registers;

  bool is_in_use() const { return flags & 1; }
};

struct SignalFrame {
  siginfo_t info;
  ucontext_t context;
};

template <class Set>
bool transfer(__ptrace_request request, int32_t tid, int kind, Set& set) {
  iovec room{&set, sizeof set};
  return ptrace(request, tid, kind, &room) == 0;
}

// Zeros if the processor has no such registers.
template <class Set>
Set read_set(int32_t tid, int kind) {
  Set set{};
  transfer(PTRACE_GETREGSET, tid, kind, set);
  return set;
}

void fill_in_vectors(int32_t tid, const SveSet& sve, mcontext_t& context) {
  const auto plain = read_set<user_fpsimd_struct>(tid, NT_PRFPREG);
  fpsimd_context first{{FPSIMD_MAGIC, sizeof first}, plain.fpsr, plain.fpcr};
  std::ranges::copy(plain.vregs, first.vregs);
  const size_t bytes = SVE_SIG_REGS_SIZE(sve.vector_bytes / 16);
  const sve_context second{{SVE_MAGIC, static_cast<uint32_t>((sizeof second + bytes + 15) & -16)},
                           sve.vector_bytes};
  std::memcpy(context.__reserved, &first, sizeof first);
  std::memcpy(context.__reserved + sizeof first, &second, sizeof second);
  std::memcpy(context.__reserved + sizeof first + sizeof second, sve.registers.data(), bytes);
}

}  // namespace

uint32_t signal_frame_bytes() {
  return std::max<uint32_t>(getauxval(AT_MINSIGSTKSZ), sizeof(SignalFrame) + 32);
}

std::string_view entry_stub_code() { return {&sonde_stub_begin[0], &sonde_stub_end[0]}; }

// The kernel has already wound a system call back, or ended it, so only the code shows one.
Diversion read_stopped_thread(int32_t tid, const EntryStub& stub, host::EntryRegisters& registers) {
  if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers)) return Diversion::kNotNow;
  const std::string around = stub.read(registers[host::kEntryPcIndex] - 4, 8);
  if (around.starts_with(host::kSystemCall)) {
    const auto result = static_cast<int64_t>(registers[0]);
    return result > 0 || result == -EINTR ? Diversion::kMetSystemCall : Diversion::kNotNow;
  }
  // With a shadow stack, no frame but the kernel's own may be returned through.
  const bool is_ordinary = around.size() == 8 && !around.ends_with(host::kSystemCall) &&
                           !read_set<SveSet>(tid, kStreamingVectorsSet).is_in_use() &&
                           read_set<std::array<uint64_t, 3>>(tid, kShadowStackSet)[0] == 0;
  return is_ordinary ? Diversion::kDone : Diversion::kNotNow;
}

// A system call clears the registers of SVE, which glibc's memcpy uses. They go where a signal
// would put them.
bool save_what_calls_destroy(int32_t tid, const EntryStub& stub, uint64_t signal_mask,
                             host::EntryRegisters& registers) {
  constexpr uint16_t kLongestVectorBytes = 64;
  const auto sve = read_set<SveSet>(tid, NT_ARM_SVE);
  if (!sve.is_in_use()) return true;
  const uint64_t sp = registers[host::kEntrySpIndex];
  if (sve.vector_bytes > kLongestVectorBytes || !stub.has_room_below(sp, 2 * sizeof(SignalFrame))) {
    return false;
  }
  SignalFrame frame{};
  frame.context.uc_stack.ss_flags = -1;  // which leaves the alternate stack as it is
  std::memcpy(&frame.context.uc_sigmask, &signal_mask, sizeof signal_mask);
  std::memcpy(reinterpret_cast<char*>(&frame.context.uc_mcontext) + offsetof(mcontext_t, regs),
              registers.data(), sizeof registers);
  fill_in_vectors(tid, sve, frame.context.uc_mcontext);
  registers[host::kEntrySpIndex] = (sp - sizeof frame - 16) & -16;
  registers[host::kEntryPcIndex] = stub.address() + (sonde_stub_return - sonde_stub_begin);
  registers.back() &= ~kBranchTypeFlags;
  return stub.write(registers[host::kEntrySpIndex],
                    {reinterpret_cast<const char*>(&frame), sizeof frame});
}

bool move_stopped_thread(int32_t tid, uint64_t pc) {
  host::EntryRegisters registers{};
  if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers)) return false;
  registers[host::kEntryPcIndex] = pc;
  registers.back() &= ~kBranchTypeFlags;
  return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, registers);
}

}  // namespace sonde
