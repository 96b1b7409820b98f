#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"

namespace sonde {

// A line in one function: that of the instruction, or of the next inlined call.
struct SourcePlace {
  std::string_view function;     // demangled; empty if unknown
  std::string_view declared_in;  // the function's own file
  std::string_view file;
  uint32_t line = 0;
};

// What is known about one instruction. The strings belong to the source that gave it.
struct CodeInfo {
  ModuleOffset function_start;       // the address itself, if nothing says where that is
  uint32_t function_size_bytes = 0;  // 0 if unknown
  // The enclosing function, and then the calls that were inlined there. Never empty.
  std::vector<SourcePlace> places = {SourcePlace()};

  bool is_named() const { return !places[0].function.empty(); }
};

// Names the addresses of one module. Only one thread may use it at a time.
class SymbolSource {
 public:
  virtual ~SymbolSource() = default;
  virtual CodeInfo describe(ModuleOffset address) = 0;
  // The addresses are sorted. It may use other threads meanwhile.
  virtual std::vector<CodeInfo> describe_all(std::span<const ModuleOffset> addresses) {
    std::vector<CodeInfo> answers;
    for (const ModuleOffset address : addresses) answers.push_back(describe(address));
    return answers;
  }
  // Why its answers so far were poorer than they could be, as a clause. Mostly empty.
  virtual std::string problem() const { return {}; }
};

}  // namespace sonde
