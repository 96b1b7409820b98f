#pragma once

#include "runtimes/callers.h"
#include "runtimes/jvm/code_cache.h"

namespace sonde::jvm {

// Walks HotSpot's frames. A thread may be at any instruction, also where a frame is half made, so a
// caller is believed only if it is at a call.
class FrameWalker {
 public:
  FrameWalker(int java_version, CodeCache& code, Methods& methods, SourceFrames& frames);

  // As in RuntimeUnwinder.
  std::optional<Step> step(Cursor& cursor, const StackMemory& stack, RuntimeAddress& frame_address);

 private:
  enum class Callee : uint8_t {
    kJava,     // its caller is at a call that the compiler has recorded
    kStub,     // it may be called from anywhere
    kGuessed,  // as kJava, and the caller's own caller must be sound too
  };

  Step step_interpreted(Cursor& cursor, const StackMemory& stack, RuntimeAddress& frame_address);
  Step step_compiled(CodeBlob& blob, Cursor& cursor, const StackMemory& stack,
                     RuntimeAddress& frame_address);
  Step step_stub(const CodeBlob& blob, const Site& site, Cursor& cursor, const StackMemory& stack);

  std::optional<RuntimeAddress> interpreted_frame(uint64_t fp, uint64_t live_bytecode,
                                                  const StackMemory& stack);
  uint64_t sp_at_last_call(uint64_t fp, const StackMemory& stack) const;
  Step judge(const Caller& caller, Callee callee, const StackMemory& stack);
  Step try_caller(const Caller& caller, Callee callee, Cursor& cursor, const StackMemory& stack);
  Step try_guesses(std::span<const Caller> callers, Cursor& cursor, const StackMemory& stack);

  const int java_version_;
  CodeCache& code_;
  Methods& methods_;
  const RuntimeAddress interpreter_label_;
  const RuntimeAddress call_stub_label_;
  const RuntimeAddress unnamed_label_;
};

}  // namespace sonde::jvm
