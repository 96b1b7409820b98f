#include "agent/hook.h"
#include "agent/sampler/guards.h"
#include "agent/sampler/start_up.h"

// A sanitizer may stand between us and libc, so these pass their calls on where they can.

namespace sonde::agent {
namespace {

// Kept apart, so that the hook can end in a jump and be in no stack.
[[gnu::noinline]] long guard_or_keep(long number, long first, long second, long third, long kept) {
  const std::optional<long> result = guard_system_call(number, first, second, third);
  if (result && *result < 0) programs_errno() = static_cast<int>(-*result);
  return result ? std::max(*result, -1L) : kept;
}

}  // namespace

SONDE_HOOK(int, sigaction, int number, const struct sigaction* action, struct sigaction* old) {
  return guard_sigaction(action, old, [&](const struct sigaction* shielded) {
    return next_sigaction(number, shielded, old);
  });
}

SONDE_HOOK(int, sigaltstack, const stack_t* stack, stack_t* old) {
  return guard_sigaltstack(stack, old, [&] { return next_sigaltstack(stack, old); });
}

SONDE_HOOK(int, prctl, int option, long first, long second, long third, long fourth) {
  prepare_for_system_call(SYS_prctl, option, first, second);
  return next_prctl(option, first, second, third, fourth);
}

SONDE_HOOK(long, ptrace, int request, int pid, void* address, void* data) {
  prepare_for_system_call(SYS_ptrace, request, pid, 0);
  return next_ptrace(request, pid, address, data);
}

SONDE_HOOK(long, syscall, long number, long first, long second, long third, long fourth, long fifth,
           long sixth) {
  constexpr long kNotMade = 1;
  const long result =
      number == SYS_futex ? kNotMade : guard_or_keep(number, first, second, third, kNotMade);
  if (result != kNotMade) return result;
  return next_syscall(number, first, second, third, fourth, fifth, sixth);
}

}  // namespace sonde::agent
