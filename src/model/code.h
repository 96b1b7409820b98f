#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/address.h"
#include "base/id.h"
#include "base/language.h"
#include "model/string_table.h"

// The code that ran: modules, functions, frames and stacks.

namespace sonde {

using ModuleId = Id<struct Module>;
using FunctionId = Id<struct Function>;
using SymbolId = Id<struct Symbol>;
using FrameId = Id<struct Frame>;
using StackId = Id<struct StackNode>;

// The outermost frame of a stack that did not reach its root.
inline constexpr std::string_view kTruncatedName = "[truncated]";
// Each is a whole stack, for CPU time that the polling sampler has no sample of.
inline constexpr std::string_view kUnseenName = "[ran between looks]";
inline constexpr std::string_view kInKernelName = "[in the kernel]";
// Stands for the middle of a very deep stack.
inline constexpr std::string_view kElidedName = "[frames elided]";
// Code at an address that no known module holds.
inline constexpr std::string_view kUnknownCodeName = "[unknown]";

enum class ModuleKind : uint8_t { kUser, kKernel, kJit };

// A binary, the kernel, or the code that a process generated.
struct Module {
  std::string name;
  std::string path;
  std::string build_id;  // in hex; may be empty
  std::string debug_id;  // what the Firefox Profiler and Breakpad know it by
  ModuleKind kind = ModuleKind::kUser;
  std::string problem;  // why its symbols are missing or incomplete, as a clause; may be empty

  bool operator==(const Module&) const = default;
};

// A function of the source code. All of its inlined copies are this one function.
struct Function {
  StringId name;
  ModuleId module;
  StringId file;
  bool is_named = true;  // else `name` spells out an address

  bool operator==(const Function&) const = default;
};

// A run of machine code with a name.
struct Symbol {
  ModuleId module;
  ModuleOffset start;
  uint32_t size_bytes = 0;  // 0 if unknown
  StringId name;

  bool operator==(const Symbol&) const = default;
};

enum class Category : uint8_t {
  kOther,
  kUser,
  kKernel,
  kJit,
  kInterpreter,
  kWasm,
  kPython,
  kWaiting,
  kIdle
};

// An instruction, seen from one function. An instruction inside inlined calls has one frame for
// each. For a caller, the address lies inside the call instruction.
struct Frame {
  ModuleId module;
  // Without a module, it is a runtime address. Labels such as "[truncated]" have none.
  std::optional<ModuleOffset> address;
  FunctionId function;  // none until the frame is symbolicated
  SymbolId symbol;
  StringId file;
  uint32_t line = 0;  // 0 if unknown
  uint8_t inline_depth = 0;
  Category category = Category::kOther;

  bool operator==(const Frame&) const = default;
};

// Stacks share their outer parts, as a tree. A caller always precedes its callees in the table.
struct StackNode {
  StackId caller;
  FrameId frame;

  bool operator==(const StackNode&) const = default;
};

}  // namespace sonde
