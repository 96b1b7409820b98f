#include "symbols/resymbolicate.h"

#include <algorithm>

#include "symbols/module_symbols.h"

namespace sonde {
namespace {

// A module whose file was missing has offsets in place of addresses. They are of use only if the
// linker made the two equal.
bool has_usable_addresses(const Module& module, const FileFinder& finder) {
  if (module.problem.empty()) return true;
  const SharedObject binary = find_module_binary(module, finder);
  return binary && std::ranges::all_of(binary->code_segments(), [&](const CodeSegment& segment) {
           return segment.file_size == 0 ||
                  segment.address - binary->base_address() == segment.offset.value;
         });
}

}  // namespace

void reopen_poorly_named_frames(Profile& profile, const FileFinder& finder) {
  std::vector<bool> is_final(profile.modules.size());
  for (const Frame& frame : profile.frames) {
    if (frame.module && (frame.line != 0 || frame.inline_depth != 0)) {
      is_final[frame.module.index()] = true;
    }
  }
  for (const ModuleId id : profile.modules.ids()) {
    const Module& module = profile.modules[id];
    is_final[id.index()] = is_final[id.index()] || module.kind != ModuleKind::kUser ||
                           !has_usable_addresses(module, finder);
  }
  for (Frame& frame : profile.frames) {
    if (!frame.function || !frame.module || !frame.address || is_final[frame.module.index()]) {
      continue;
    }
    if (!profile.functions[frame.function].is_named) frame.symbol = {};
    frame.function = {};
  }
}

}  // namespace sonde
