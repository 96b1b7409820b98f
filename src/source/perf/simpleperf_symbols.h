#pragma once

#include "base/bytes.h"
#include "event/source_info.h"

// Android's simpleperf saves the symbols that its samples hit, in one of two encodings.

namespace sonde {

void read_simpleperf_files(Bytes feature, SourceInfo& info);
void read_simpleperf_protobuf_files(Bytes feature, SourceInfo& info);

}  // namespace sonde
