#pragma once

#include <span>

#include "model/profile.h"

// What the names on the stack of a wait say about it.

namespace sonde {

// `by_call` is what the system call suggested, or kOther.
WaitKind kind_by_names(const Profile& profile, StackId stack, WaitKind by_call);

// What a thread waits on, where that has a word of its own.
enum class Primitive : uint8_t {
  kOther,
  kMutex,
  kGil,
  kBarrier,
  kOpenMp,      // its barrier, or its pool between two parallel regions
  kPythonLock,  // Python's queues, events and joins are built on it too
  kJavaPark,    // as are all of java.util.concurrent, in a profile without Java's frames
  kSafepoint,   // the JVM has stopped all threads, mostly to collect garbage
  kGoScheduler,
};
Primitive primitive_of(const Profile& profile, StackId stack);
// Whether the program's own Python code asked for the lock, and no queue or event of the library.
bool is_own_python_lock(const Profile& profile, StackId stack);

// What a wait is for, going by the program's own names, such as `next_job` or `borrow_connection`.
enum class Purpose : uint8_t { kUnknown, kGettingWork, kGettingResource, kGettingLock };
// Whether the name has the word "lock", as `LockRelation` and `take_lock` do.
bool takes_lock_by_name(std::string_view function);
// `functions` are innermost first.
Purpose purpose_by_names(const Profile& profile, std::span<const FunctionId> functions);

}  // namespace sonde
