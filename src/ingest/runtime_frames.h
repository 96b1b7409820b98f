#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ingest/module_tracker.h"
#include "model/profile.h"
#include "unwind/unwinder.h"

namespace sonde {

// The step between walking a stack and interning it. An interpreter's frames take the place of its
// own native ones, and those of libraries and extensions stay where they are among them.
class RuntimeFrames {
 public:
  // One of the two is set.
  struct Merged {
    FrameId interpreted;
    const UnwoundFrame* native = nullptr;
  };
  struct Stack {
    std::vector<Merged> frames;  // outermost first; empty if the list has no frame
    bool is_whole = false;
  };

  explicit RuntimeFrames(ModuleTracker& modules) : modules_(modules) {}

  // `list` is as runtimes/frame_list.h has it, and is not trusted. `natives` are innermost first.
  Stack merge(std::string_view list, std::span<const UnwoundFrame> natives,
              const AddressSpace& code);
  // For one entry of such a list. None if it is damaged.
  FrameId frame_of_entry(std::string_view entry);

 private:
  struct Placed {
    FrameId frame;
    uint64_t stack_address = UINT64_MAX;  // in the native call that runs it
  };

  // Innermost first.
  std::vector<Placed> read_entries(std::string_view entries);

  ModuleTracker& modules_;
};

}  // namespace sonde
