#pragma once

#include <linux/perf_event.h>

#include "base/file.h"
#include "source/perf/event_names.h"

namespace sonde {

// A disabled event that needs no privilege, on the clock that all of our events share.
perf_event_attr base_attributes(EventCode code);

// The same, for samples that can be unwound. It has no period or size of stack yet.
perf_event_attr stack_attributes(EventCode code, bool kernel_sampled);

// Sets errno on failure. A `tid` of 0 is ourselves, and -1 every task.
UniqueFd open_perf_event(const perf_event_attr& attributes, int32_t tid, int cpu);

// A counter costs the program far less than a record for each occurrence. With `inherit_stat`, each
// thread that ends writes its own count to the counter's ring, as PERF_RECORD_READ.
//
// This opens one on the calling thread, for the programs that it starts from then on. On the
// program itself it would miss one thread: only inherited copies write a record.
//
// It counts on one CPU, and needs a ring to itself: threads write from whichever CPU they end on,
// and only its lock keeps them apart. Returns nothing, with errno set, if it fails.
UniqueFd open_exit_counter(perf_event_attr attributes, int cpu, int ring_fd);

// Some versions of Linux write no such record, so this tries it.
bool kernel_writes_exit_counts();

}  // namespace sonde
