#pragma once

#include <linux/perf_event.h>

#include "base/file.h"

// A counter costs the program far less than a record for each occurrence. With `inherit_stat`, each
// thread that ends writes its own count to the counter's ring, as PERF_RECORD_READ.

namespace sonde {

// Opens the counter on the calling thread. It counts for the programs that this thread starts from
// then on. On the program itself it would miss one thread: only inherited copies write a record.
//
// The counter needs a ring to itself, since threads write from any CPU and only its lock keeps
// them apart. Returns nothing, with errno set, if it fails.
UniqueFd open_exit_counter(perf_event_attr attributes, int ring_fd);

// Linux 6.15 to 6.18 write no such record.
bool kernel_writes_exit_counts();

}  // namespace sonde
