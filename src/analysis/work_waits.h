#pragma once

#include "analysis/own_paths.h"

namespace sonde {

// Where a thread waits for its next piece of work.
struct WorkWait {
  // Whether it keeps coming back there. Only then are `path` and `function` set.
  bool recurs = false;
  bool is_for_clients = false;  // or for a queue, and not for a server or a timer
  PathId path;
  FunctionId function;  // that reports name the wait by
  // Each is the program's own part of the stack of such a wait.
  HashSet<StackId> calls;
  bool reads_unix_socket = false;  // and does not poll it
};

// It is the outermost of the waits that a thread keeps coming back to: one for a client or a queue,
// or else one for a server or a timer. Threads count together, since each may serve only a few
// requests. A thread without such a wait gets all in which it may have waited for a client.
Table<ThreadId, WorkWait> find_work_waits(const Profile& profile, OwnPaths& paths);

}  // namespace sonde
