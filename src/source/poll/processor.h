#pragma once

#include "source/poll/entry_stub.h"

// What polling needs of the processor that sonde is built for. Its folder has these.

namespace sonde {

// The most that the kernel puts on a stack for a signal.
uint32_t signal_frame_bytes();

// It runs at any address, and its data follows it.
std::string_view entry_stub_code();

// kDone if the thread is at an ordinary instruction, and `registers` has been filled in.
Diversion read_stopped_thread(int32_t tid, const EntryStub& stub, host::EntryRegisters& registers);
// If the stub's system calls would destroy some of the thread's state, saves that, and changes
// `registers` so that they lead to its restoring. False if it cannot.
bool save_what_calls_destroy(int32_t tid, const EntryStub& stub, uint64_t signal_mask,
                             host::EntryRegisters& registers);
bool move_stopped_thread(int32_t tid, uint64_t pc);

}  // namespace sonde
