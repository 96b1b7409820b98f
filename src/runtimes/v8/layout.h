#pragma once

#include <array>
#include <cstdint>

#include "base/arch.h"

namespace sonde::v8 {

// Where V8 keeps what, in bytes from an object's start, without pointer compression. The symbols
// that Node.js exports for debuggers lack half of this, so each version was measured.
struct Layout {
  int major = 0;
  int minor = 0;
  int node_version = 0;
  uint8_t function_shared = 0;
  uint8_t shared_name = 0;
  uint8_t shared_script = 0;
  bool has_position_before_variables = false;  // in a ScopeInfo
  uint8_t bytecode_positions = 0;
  uint8_t bytecode_start = 0;
  uint8_t instructions_start = 0;
  uint8_t instructions_code = 0;  // 0 if both are one object
  uint8_t code_data = 0;          // for deoptimizing it; in baseline code, the bytecode
  uint8_t code_positions = 0;
  uint8_t code_size = 0;
  uint8_t literals_index = 0;  // in the data for deoptimizing
};

inline constexpr std::array kLayouts = std::to_array<Layout>({
    {10, 2, 18, 24, 16, 32, false, 32, 56, kHostArch == Arch::kAarch64 ? 96 : 128, 0, 16, 24, 40,
     2},
    {11, 3, 20, 24, 16, 32, false, 32, 54, 16, 8, 16, 24, 56, 2},
    {12, 4, 22, 32, 16, 32, false, 24, 64, 32, 8, 8, 16, 52, 2},
    {13, 6, 24, 32, 24, 40, true, 24, 64, 32, 8, 8, 16, 56, 3},
    {14, 6, 26, 32, 24, 40, true, 24, 64, 32, 8, 8, 16, 56, 3},
});

}  // namespace sonde::v8
