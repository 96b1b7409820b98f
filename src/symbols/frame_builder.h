#pragma once

#include <tuple>
#include <vector>

#include "model/profile.h"
#include "symbols/symbol_source.h"

namespace sonde {

// Turns what is known about an instruction into frames, sharing functions and symbols.
class FrameBuilder {
 public:
  explicit FrameBuilder(Profile& profile) : profile_(profile) {}

  // One frame for each of `info.places`, with the module, address and category of `bare`.
  std::vector<Frame> frames_for(const Frame& bare, const CodeInfo& info);
  // For code that has no name, and no address worth telling apart.
  Frame frame_in_group(Frame bare, std::string_view group_name);

 private:
  FunctionId function_for(std::string_view name, ModuleId module, std::string_view file,
                          bool is_named);

  Profile& profile_;
  HashMap<std::tuple<StringId, ModuleId, std::string_view>, FunctionId> functions_;
  HashMap<std::tuple<ModuleId, ModuleOffset, StringId>, SymbolId> symbols_;
};

}  // namespace sonde
