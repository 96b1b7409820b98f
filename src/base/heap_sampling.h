#pragma once

#include <cmath>
#include <cstdint>

// `sonde heap --sample` picks bytes at random, one in `mean_bytes`, and keeps the blocks that they
// are in. Each such block stands for 1 / chance of its kind, so the sums have no bias.

namespace sonde {

inline double chance_of_sample(double block_bytes, int64_t mean_bytes) {
  return -std::expm1(-block_bytes / static_cast<double>(mean_bytes));
}

// The standard error of an estimate of `bytes` in `blocks`. It is somewhat too large if their sizes
// differ much.
inline double sampling_error_bytes(int64_t bytes, int64_t blocks, int64_t mean_bytes) {
  if (mean_bytes == 0 || bytes <= 0 || blocks <= 0) return 0;
  const double block_bytes = static_cast<double>(bytes) / static_cast<double>(blocks);
  const double chance = chance_of_sample(block_bytes, mean_bytes);
  return std::sqrt(static_cast<double>(bytes) * block_bytes * (1 - chance) / chance);
}

}  // namespace sonde
