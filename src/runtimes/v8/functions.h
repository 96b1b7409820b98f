#pragma once

#include <memory>

#include "runtimes/jit_runtime.h"
#include "runtimes/v8/heap.h"
#include "runtimes/v8/layout.h"
#include "runtimes/v8/source_positions.h"

namespace sonde::v8 {

struct Script {
  std::string name;
  int32_t first_line = 1;
  std::vector<uint32_t> line_starts;  // empty if its text could not be read

  uint32_t line_at(uint32_t offset) const;
};

// A function of a script, as opposed to a built-in one.
struct Function {
  SourceFrames::Function id;
  std::shared_ptr<const Script> script;
  uint32_t start_offset = 0;

  // Without a place, it has the function's first line.
  RuntimeAddress frame_at(SourcePosition position, bool is_interpreted = false) const {
    return SourceFrames::stand_in(
        id, script->line_at(position.script_offset().value_or(start_offset)), is_interpreted);
  }
};

struct Bytecode {
  Function function;
  Range<uint64_t> offsets;    // as the interpreter counts them, from the reference to the object
  SourcePositions positions;  // V8 makes them only once it needs them itself
  uint64_t shared = 0;
  int64_t checked_ns = 0;
};

// What a frame holds that leads to its function. A new closure is soon moved or freed. A function
// that has run a few times also has a feedback vector, which stays where it is.
struct BytecodeOwners {
  uint64_t closure = 0;
  std::array<uint64_t, 2> feedback_vectors{};  // its slot depends on the version
};

// Reads and remembers the names and lines of V8's functions.
class Functions {
 public:
  Functions(const Layout& layout, const Heap& heap, SourceFrames& frames, ReadClock& clock)
      : at_(layout), heap_(heap), frames_(frames), clock_(clock) {}

  // `shared` is a SharedFunctionInfo, which all closures of one function have in common.
  std::optional<Function> find(uint64_t shared);
  uint64_t shared_of(uint64_t closure) const { return heap_.field(closure, at_.function_shared); }
  bool is_bytecode(uint64_t object) const { return heap_.type_of(object) == Type::kBytecode; }
  bool is_built_in(uint64_t closure);
  // Null unless `bytecode` was seen before, or `owners` lead to it. Valid until the next call.
  const Bytecode* find_bytecode(uint64_t bytecode, const BytecodeOwners& owners);

 private:
  struct Known {
    std::array<uint64_t, 2> identity{};
    std::optional<Function> function;
    int64_t checked_ns = 0;
  };

  std::optional<Function> read_function(uint64_t scope, uint64_t script);
  std::shared_ptr<const Script> find_script(uint64_t script);
  bool has_bytecode(uint64_t shared, uint64_t bytecode) const;
  uint64_t shared_with(uint64_t bytecode, const BytecodeOwners& owners) const;

  const Layout& at_;
  const Heap& heap_;
  SourceFrames& frames_;
  ReadClock& clock_;
  HashMap<uint64_t, Known> by_shared_;
  HashMap<uint64_t, Bytecode> bytecodes_;
  HashSet<uint64_t> built_in_closures_;
  HashMap<std::array<uint64_t, 3>, std::shared_ptr<const Script>> scripts_;
};

}  // namespace sonde::v8
