#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/file.h"
#include "model/code.h"

namespace sonde {

class ObjectFile;

// The code that one process generated, and the files in which its runtime describes it.
struct GeneratedCode {
  int32_t pid = 0;
  std::string process_name;
  std::vector<FrameId> frames;  // their addresses are runtime addresses
  std::vector<UniqueFd> jitdumps;
  UniqueFd perf_map;
  bool is_read_from_runtime = false;  // then these frames are the few that it could not tell
};

// The files that a recording holds open, so that its addresses can be named even if they have
// since been deleted or replaced. They go with a Profile until it is symbolicated.
struct CodeFiles {
  std::vector<std::shared_ptr<const ObjectFile>> binaries;  // by module; null if not held
  std::vector<GeneratedCode> generated;
};

// Is told of each binary as soon as a frame lies in it. The file is null if it is not held.
using BinaryWatcher =
    std::function<void(ModuleId, const Module&, std::shared_ptr<const ObjectFile>)>;

}  // namespace sonde
