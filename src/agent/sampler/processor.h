#pragma once

#include <ucontext.h>

#include "agent/sampler/sample_channel.h"

// What the sampling agent needs of the processor. Its folder has these.

namespace sonde::agent {

// For the kernel's sigaction. Null if the kernel has its own.
void (*signal_restorer())();

// Fills in `registers` and `is_after_system_call`.
void copy_registers(const ucontext_t& context, SampleRecord& sample);
uint64_t stack_pointer_in(const ucontext_t& context);
// Makes the handler with this frame return with these.
void set_registers(ucontext_t& context, const host::EntryRegisters& registers);

// Whether that `pthread_t` is the calling thread's.
bool is_own_pthread(uint64_t pthread);

// A trampoline does what its site did, and leads to the guard.
inline constexpr size_t kTrampolineBytes = 48;
uint64_t jump_reach_bytes();
void write_trampoline(const SyscallSite& site, uint64_t address);
// Its page is writable. Other threads may be running there.
void write_jump(const SyscallSite& site, uint64_t trampoline_address);

}  // namespace sonde::agent
