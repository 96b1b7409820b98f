#include "analysis/caller_split.h"

#include <algorithm>
#include <map>

namespace sonde {
namespace {

// Further out, a caller says little about why the function was called.
constexpr size_t kMostCallersToSplitBy = 6;

FunctionId caller_at(const CalledAmount& amount, size_t depth) {
  return depth < amount.callers.size() ? amount.callers[depth] : FunctionId();
}

// Each has at least a tenth of the weight.
std::vector<FunctionId> callers_that_matter(const std::vector<CalledAmount>& amounts,
                                            size_t depth) {
  std::map<FunctionId, int64_t> weights;
  int64_t total = 0;
  for (const CalledAmount& amount : amounts) {
    weights[caller_at(amount, depth)] += amount.weight;
    total += amount.weight;
  }
  std::vector<FunctionId> callers;
  for (const auto& [caller, weight] : weights) {
    if (caller && weight >= total / 10) callers.push_back(caller);
  }
  return callers;
}

}  // namespace

CallerSplit split_by_callers(const std::vector<CalledAmount>& amounts) {
  size_t depth = 0;
  while (depth < kMostCallersToSplitBy && callers_that_matter(amounts, depth).size() < 2) ++depth;
  const bool divides = depth < kMostCallersToSplitBy;
  if (!divides) depth = 0;
  CallerSplit split{.divides = divides, .is_direct = depth == 0};
  const std::vector<FunctionId> chosen = callers_that_matter(amounts, depth);
  for (const CalledAmount& amount : amounts) {
    const FunctionId caller = caller_at(amount, depth);
    split.callers.push_back(std::ranges::count(chosen, caller) != 0 ? caller : FunctionId());
  }
  return split;
}

}  // namespace sonde
