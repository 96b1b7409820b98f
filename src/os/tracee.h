#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/arch.h"

// The ptrace calls of the polling sampler. A thread can be killed at any moment, so one that is
// not there is no error. The layout of registers is that of x86-64.

namespace sonde {

// Whether this build knows the registers of this machine.
bool can_trace_this_architecture();

// Without stopping it. Its new threads and children are then traced too. False, with errno set.
bool seize_thread(int32_t tid);
// The stop comes when the thread is next on a CPU. Any other stop takes its place.
void interrupt_thread(int32_t tid);

enum class Resumption : uint8_t { kFreely, kUntilSystemCall, kStillStopped };
void resume_thread(int32_t tid, Resumption how, int signal = 0);

struct TraceeStop {
  enum class Kind : uint8_t {
    kEnded,
    kInterrupted,  // also the first stop of a new thread, and the one after SIGCONT
    kJobStopped,
    kSignal,
    kSystemCall,
    kNewTask,
    kExec,
  };

  int32_t tid = 0;
  Kind kind = Kind::kEnded;
  int signal = 0;
};

// The stop stays until the thread is resumed. Had we taken it, and were then killed, the kernel
// would drop the signal that it holds. With a `tid` of 0, any thread's.
std::optional<TraceeStop> peek_at_stop(int32_t tid = 0);
// The new task, or the tid that the thread had before its exec. The thread must then be resumed.
int32_t other_tid_of(const TraceeStop& stop);
// Passes an ended thread on to its parent.
void release_ended_thread(int32_t tid);

// The system call that a stopped thread is in, or is just leaving.
struct StoppedCall {
  int64_t number = -1;  // -1 if there is none
  int64_t result = 0;
  std::array<uint64_t, 5> arguments{};
  uint64_t resume_address = 0;
};

struct StoppedRegisters {
  Registers registers;  // empty in a 32-bit program
  StoppedCall call;
};

std::optional<StoppedRegisters> read_stopped_registers(int32_t tid);
void change_stopped_call(int32_t tid, const StoppedCall& call);

// Why `seize_thread` failed with this errno, and the narrowest remedy, as a clause.
std::string explain_ptrace_denial(int error, bool is_own_child);
// Tries it on a child of ours. Returns 0, or the errno.
int try_ptrace();

}  // namespace sonde
