#include <cstring>

#include "agent/readable_stack.h"
#include "agent/sampler/processor.h"

namespace sonde::agent {
namespace {

// sp, pc and the flags follow x0 to x30.
constexpr size_t kRegistersOffset = offsetof(ucontext_t, uc_mcontext) + offsetof(mcontext_t, regs);

}  // namespace

void (*signal_restorer())() { return nullptr; }

void copy_registers(const ucontext_t& context, SampleRecord& sample) {
  std::memcpy(sample.registers.data(), reinterpret_cast<const char*>(&context) + kRegistersOffset,
              sizeof sample.registers);
  const uint64_t previous = context.uc_mcontext.pc - host::kSystemCall.size();
  sample.is_after_system_call =
      is_readable(previous) &&
      std::string_view(pointer_to<char>(previous), host::kSystemCall.size()) == host::kSystemCall;
}

uint64_t stack_pointer_in(const ucontext_t& context) { return context.uc_mcontext.sp; }

void set_registers(ucontext_t& context, const host::EntryRegisters& registers) {
  std::memcpy(reinterpret_cast<char*>(&context) + kRegistersOffset, registers.data(),
              sizeof registers);
}

// libc's description of a thread ends at the thread pointer. Its size differs between versions.
bool is_own_pthread(uint64_t pthread) {
  constexpr uint64_t kLargestDescriptionBytes = 2560;
  return address_of(__builtin_thread_pointer()) - pthread - 1 < kLargestDescriptionBytes;
}

}  // namespace sonde::agent
