#include "agent/sampler/processor.h"

// Unwinders and debuggers know a signal's frame by exactly these bytes.
asm(R"(
    .text
    nop
    .hidden sonde_return_from_signal
sonde_return_from_signal:
    .byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0  # mov $SYS_rt_sigreturn, %rax
    syscall
)");
extern "C" [[gnu::visibility("hidden")]] void sonde_return_from_signal();

namespace sonde::agent {

void (*signal_restorer())() { return sonde_return_from_signal; }

void copy_registers(const ucontext_t& context, SampleRecord& sample) {
  static constexpr std::array<uint8_t, 17> kByDwarfNumber = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  const greg_t* registers = context.uc_mcontext.gregs;
  for (size_t i = 0; i < kByDwarfNumber.size(); ++i) {
    sample.registers[i] = registers[kByDwarfNumber[i]];
  }
  sample.is_after_system_call = registers[REG_RCX] == registers[REG_RIP];  // as `syscall` leaves it
}

uint64_t stack_pointer_in(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RSP]; }

void set_registers(ucontext_t& context, const host::EntryRegisters& registers) {
  std::ranges::copy(registers, context.uc_mcontext.gregs);
}

bool is_own_pthread(uint64_t pthread) {
  uint64_t own = 0;
  asm("mov %%fs:0, %0" : "=r"(own));
  return pthread == own;
}

}  // namespace sonde::agent
