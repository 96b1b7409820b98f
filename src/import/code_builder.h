#pragma once

#include "model/stack_index.h"

namespace sonde {

// A frame as another tool has named it.
struct NamedFrame {
  std::string_view function;  // empty if the tool had no name for it
  std::string_view file;
  uint32_t line = 0;
  ModuleId module;
  uint64_t address = 0;
  uint8_t inline_depth = 0;
};

// Fills the tables of code of a profile, with each module, function, frame and stack once.
class CodeBuilder {
 public:
  explicit CodeBuilder(Profile& profile) : profile_(profile), index_(profile.stacks) {}

  // None for an empty path.
  ModuleId module(std::string_view path, std::string_view build_id = {});
  // That of the language which `file` is written in, if sonde knows it.
  ModuleId module_of_source(std::string_view file);
  FrameId frame(const NamedFrame& named);
  // The same frame, as a call that is inlined into `host`.
  FrameId inlined_into(FrameId host, FrameId frame);
  // A frame that is no code, such as "[truncated]".
  FrameId label(std::string_view text);
  StackId call(StackId caller, FrameId frame) { return index_.intern(caller, frame); }
  StackId calls(StackId caller, std::span<const FrameId> outermost_first) {
    return index_.intern(caller, outermost_first);
  }
  NamedFrame describe(FrameId id) const;

 private:
  Category category_of(ModuleId module) const;

  Profile& profile_;
  StackIndex index_;
  HashMap<std::pair<std::string, std::string>, ModuleId> modules_;
  HashMap<std::tuple<StringId, ModuleId, StringId>, FunctionId> functions_;
  HashMap<std::tuple<FunctionId, uint64_t, StringId, uint32_t, uint8_t>, FrameId> frames_;
  HashMap<std::pair<FrameId, FrameId>, FrameId> inlined_;
  HashMap<StringId, FrameId> labels_;
};

// A profile of another tool, which does not say what it lost or which stacks it cut.
Profile make_imported_profile();

// For a file that does not tell threads or processes apart.
ThreadId add_only_thread(Profile& profile, std::string_view name);

// Gives a recording the command as its title, and returns the name of its program.
std::string set_command(Profile& profile, std::string_view command);

}  // namespace sonde
