#include "agent/processor_frames.h"
#include "unwind/x86_64.h"

namespace sonde::agent {

constinit const Architecture& host_architecture = kX86_64Architecture;

void call_with_cursor(void (*walk)(Cursor cursor, void* context), void* context) {
  constexpr std::array<unsigned, 7> kNumbers = {3, kRbp, kRsp, 12, 13, 14, 15};
  std::array<uint64_t, kNumbers.size()> values{};
  uint64_t pc = 0;
  asm volatile(
      "mov %%rbx, 0(%1); mov %%rbp, 8(%1); mov %%rsp, 16(%1); mov %%r12, 24(%1)\n"
      "mov %%r13, 32(%1); mov %%r14, 40(%1); mov %%r15, 48(%1); lea 0(%%rip), %0"
      : "=&a"(pc)
      : "c"(values.data())
      : "memory");
  Cursor cursor{.pc = {pc}};
  for (size_t i = 0; i < kNumbers.size(); ++i) cursor.registers.set(kNumbers[i], values[i]);
  walk(cursor, context);
  asm volatile("");  // no tail call
}

QuickRule quick_rule_without_cfi(uint64_t return_address) {
  constexpr uint64_t kLongestCallBytes = 7;
  const CodeRegion before = code_around(return_address, kLongestCallBytes, 0);
  if (before.code.empty() || !may_follow_call(before, {return_address})) {
    return {return_address, 0, 0, QuickRule::Kind::kNoCaller};
  }
  return {return_address, 16, -16, QuickRule::Kind::kFromFp};
}

Step step_without_cfi(Cursor& cursor, const StackMemory& memory) {
  constexpr auto kSaved = RegisterRule::Kind::kSavedAtOffset;
  const Rule by_frame_pointer{.has_cfi = true,
                              .cfa_register = kRbp,
                              .return_register = kRip,
                              .register_count = 2,
                              .cfa_operand = 16,
                              .registers = {{{kSaved, kRbp, -16}, {kSaved, kRip, -8}}}};
  uint64_t cfa = 0;
  return apply_rule(kX86_64Architecture, by_frame_pointer, cursor, memory, cfa);
}

uint64_t first_return_address(const ucontext_t& context) {
  return word_at(context.uc_mcontext.gregs[REG_RSP]);
}

}  // namespace sonde::agent
