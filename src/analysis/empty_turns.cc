#include "analysis/empty_turns.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/clock.h"

namespace sonde {

void remove_empty_turns(std::vector<Range<int64_t>>& turns_ns) {
  constexpr int64_t kLongestEmptyNs = 50 * kNsPerUs;
  // Noise makes a few real turns shorter than a few empty ones.
  constexpr size_t kTurnsPerPair = 20;
  std::vector<size_t> by_length(turns_ns.size());
  std::iota(by_length.begin(), by_length.end(), 0);
  std::ranges::stable_sort(by_length, {}, [&](size_t index) { return turns_ns[index].size(); });

  std::vector<bool> is_short(turns_ns.size() + 2);  // with a margin at each end
  size_t short_count = 0;
  size_t pair_count = 0;  // of short turns next to each other
  size_t empty_count = 0;
  int64_t best_score = 0;
  for (const size_t index : by_length) {
    if (turns_ns[index].size() > kLongestEmptyNs) break;
    is_short[index + 1] = true;
    ++short_count;
    pair_count += size_t{is_short[index]} + size_t{is_short[index + 2]};
    const size_t pairs_by_chance = short_count * short_count / turns_ns.size();
    // A real turn that is taken for empty makes a pair, and so lowers it.
    const auto score = static_cast<int64_t>(short_count - 2 * pair_count);
    if (pair_count * kTurnsPerPair <= short_count && pairs_by_chance >= 4 * pair_count + 16 &&
        score > best_score) {
      best_score = score;
      empty_count = short_count;
    }
  }
  for (const size_t index : std::span(by_length).first(empty_count)) turns_ns[index] = {};
  std::erase_if(turns_ns, [](const Range<int64_t>& turn) { return turn.size() == 0; });
}

}  // namespace sonde
