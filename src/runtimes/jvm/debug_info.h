#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sonde::jvm {

// Where one method of the source is, within compiled code.
struct Scope {
  uint64_t method = 0;  // its address
  std::optional<uint32_t> bytecode_index;

  bool operator==(const Scope&) const = default;
};

// What the compiler has recorded of one compiled method: for some of its instructions, the chain of
// inlined calls that they belong to.
struct DebugInfo {
  int java_version = 0;
  std::string points;    // HotSpot's PcDesc, by offset in the code
  std::string scopes;    // each is a link to its caller's, a method's number and a bytecode index
  std::string metadata;  // the methods' addresses
  // Without -XX:+DebugNonSafepoints, only calls and safepoints have a point.
  bool covers_all_code = false;

  size_t point_count() const;
  uint32_t offset_of_next_point(uint32_t offset) const;
  // Each innermost first. Empty unless a call returns to `offset`.
  std::vector<Scope> scopes_of_call(uint32_t offset) const;
  // For any instruction.
  std::vector<Scope> scopes_at(uint32_t offset) const;
  // For one that no point describes: the calls that those before and after it agree on.
  std::vector<Scope> scopes_around(uint32_t offset) const;
};

}  // namespace sonde::jvm
