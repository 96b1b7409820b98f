#include "base/byte_reader.h"

#include "base/error.h"

namespace sonde {

void throw_overrun(uint64_t wanted_bytes, size_t remaining_bytes) {
  fail("a field of {} bytes where only {} remain", wanted_bytes, remaining_bytes);
}

}  // namespace sonde
