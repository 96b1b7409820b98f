#pragma once

#include <cstdint>

namespace sonde {

// 2^64 divided by the golden ratio. Multiplying by it spreads a key's bits over the high ones.
constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

}  // namespace sonde
