#include "symbols/symbol_table.h"

#include <algorithm>
#include <span>
#include <tuple>

namespace sonde {
namespace {

// Assembly routines have entry points inside one another, but never many.
constexpr int kDeepestNesting = 4;

// The choice that perf makes, so that the two agree: "malloc" before "__libc_malloc".
auto preference(const SymbolTable::Entry& entry) {
  const size_t underscores = std::min(entry.name.find_first_not_of('_'), entry.name.size());
  return std::tuple(entry.has_size, entry.rank, ~underscores, entry.name.size());
}

}  // namespace

void SymbolTable::finish() {
  if (!std::ranges::is_sorted(entries_, {}, &Entry::start)) {
    std::ranges::stable_sort(entries_, {}, &Entry::start);
  }
  if (entries_.empty()) return;
  auto last_kept = entries_.begin();
  for (const Entry& entry : std::span(entries_).subspan(1)) {
    Entry& previous = *last_kept;
    const uint64_t distance = entry.start - previous.start;
    if (distance == 0) {
      if (preference(entry) > preference(previous)) previous = entry;
      continue;
    }
    const bool is_label_inside =
        !entry.has_size && previous.has_size && distance < previous.size_bytes;
    if (!previous.has_size && distance < previous.size_bytes) previous.size_bytes = distance;
    if (!is_label_inside) *++last_kept = entry;
  }
  entries_.erase(last_kept + 1, entries_.end());
}

const SymbolTable::Entry* SymbolTable::find(uint64_t address) const {
  auto entry = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  for (int tries = 0; tries < kDeepestNesting && entry != entries_.begin(); ++tries) {
    --entry;
    if (address - entry->start < entry->size_bytes) return &*entry;
  }
  return nullptr;
}

}  // namespace sonde
