#pragma once

#include <string>
#include <vector>

#include "source/tracepoint/endian_reader.h"
#include "source/tracepoint/tracepoint_format.h"

// The descriptions that start a trace.dat. perf.data embeds the same blocks for its tracepoints.
// Each reader throws if its block is cut short.

namespace sonde {

inline constexpr std::string_view kTracingMagic = "\x17\x08\x44tracing";

struct TracingMetadata {
  std::string version;
  bool is_big_endian = false;
  uint32_t page_bytes = 0;
  uint32_t kernel_long_bytes = 8;
  std::string kernel_release;
  std::vector<TracepointFormat> formats;  // only those that we decode
  std::map<uint64_t, std::string> names;  // of all, by id, as in "sched:sched_switch"
};

// Returns a reader at what follows.
EndianReader read_tracing_start(Bytes bytes, TracingMetadata& metadata);
void read_page_headers(EndianReader& reader, TracingMetadata& metadata);
void read_event_formats(EndianReader& reader, TracingMetadata& metadata);
// The start and the blocks up to the event formats, as version 6 and perf have them.
EndianReader read_leading_blocks(Bytes bytes, TracingMetadata& metadata);

}  // namespace sonde
