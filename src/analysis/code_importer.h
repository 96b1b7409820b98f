#pragma once

#include "model/stack_index.h"

namespace sonde {

// Copies stacks from several profiles into a target, which gets each distinct module, function,
// frame and stack once.
class CodeImporter {
 public:
  explicit CodeImporter(Profile& target) : target_(target), stacks_(target.stacks) {}

  // Afterwards `source` has no stacks, and its threads refer to the target's stacks and strings.
  void import_from(Profile& source);

 private:
  ModuleId import_module(const Module& module);
  StringId import_string(const Profile& source, StringId id);
  FunctionId import_function(const Profile& source, FunctionId id);
  SymbolId import_symbol(const Profile& source, SymbolId id);
  FrameId import_frame(const Profile& source, Frame frame);

  Profile& target_;
  Table<ModuleId, ModuleId> source_modules_;  // to the target's ids
  HashMap<std::tuple<std::string, std::string, std::string, std::string, ModuleKind>, ModuleId>
      modules_;
  HashMap<std::tuple<StringId, ModuleId, StringId, bool>, FunctionId> functions_;
  HashMap<std::tuple<ModuleId, ModuleOffset, uint32_t, StringId>, SymbolId> symbols_;
  HashMap<std::tuple<ModuleId, bool, ModuleOffset, FunctionId, SymbolId, StringId, uint32_t,
                     uint8_t, Category>,
          FrameId>
      frames_;
  StackIndex stacks_;
};

}  // namespace sonde
