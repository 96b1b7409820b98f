#pragma once

#include "runtimes/v8/code_space.h"

namespace sonde::v8 {

// Walks V8's frames. All are linked by frame pointers. An optimized one is known by its code, and
// any other by the closure and the bytecode that it holds.
class FrameWalker {
 public:
  FrameWalker(CodeSpace& code, Functions& functions, SourceFrames& frames)
      : code_(code),
        functions_(functions),
        unnamed_label_(frames.label(std::string(kUnnamedCodeName))),
        stub_label_(frames.label("[V8 stub or regular expression]")) {}

  // As in RuntimeUnwinder.
  std::optional<Step> step(Cursor& cursor, const StackMemory& stack, const CodeMap& map,
                           RuntimeAddress& frame_address);

 private:
  Step step_optimized(const Code& code, Cursor& cursor, const StackMemory& stack,
                      const CodeMap& map, RuntimeAddress& frame_address) const;
  bool return_to_optimized_code(Cursor& cursor, const StackMemory& stack, const CodeMap& map);

  CodeSpace& code_;
  Functions& functions_;
  const RuntimeAddress unnamed_label_;
  const RuntimeAddress stub_label_;
};

}  // namespace sonde::v8
