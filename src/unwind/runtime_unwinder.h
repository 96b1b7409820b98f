#pragma once

#include "unwind/architecture.h"

namespace sonde {

// Walks the frames that a language's runtime lays out in its own way.
class RuntimeUnwinder {
 public:
  virtual ~RuntimeUnwinder() = default;
  // Nothing if the code is not the runtime's. Else it moves `cursor` to the caller, or to the
  // function that this one was inlined into, and may replace `frame_address` by one of its own.
  virtual std::optional<Step> step(Cursor& cursor, const StackMemory& memory, const CodeMap& code,
                                   RuntimeAddress& frame_address) = 0;
};

}  // namespace sonde
