#pragma once

#include <string>
#include <string_view>

#include "model/string_table.h"

namespace sonde {

// C++ with parameters and without the return type, Rust without its hash, or else unchanged. A
// symbol version is dropped, and "@plt" kept.
std::string demangle(std::string_view name);

// Demangles each name once.
class DemangledNames {
 public:
  // Both the argument and the result must live as long as this.
  std::string_view operator[](std::string_view name);

 private:
  StringTable results_;
  HashMap<const char*, std::string_view> by_address_;
};

}  // namespace sonde
