#include "unwind/cfi_table.h"

#include <algorithm>

namespace sonde {

CfiTable::CfiTable(const CfiSection& frames, const LinkerTable& linker_table)
    : frames_(frames), linker_table_(linker_table) {
  if (!linker_table_.empty()) return;
  for (std::optional<uint64_t> at = 0; at; at = next_entry_offset(frames_, *at)) {
    const std::optional<Fde> fde = parse_fde(frames_, *at);
    // The linker points the entries of discarded functions at address 0.
    if (fde && fde->range.begin.value != 0 && fde->range.size() != 0) {
      index_.push_back({fde->range.begin, *at});
    }
  }
  std::ranges::sort(index_, {}, &IndexEntry::start);
}

std::optional<Fde> CfiTable::find(ElfAddress address) const {
  if (!linker_table_.empty()) return linker_table_.find(frames_, address);
  const auto after = std::ranges::upper_bound(index_, address, {}, &IndexEntry::start);
  if (after == index_.begin()) return std::nullopt;
  const std::optional<Fde> fde = parse_fde(frames_, (after - 1)->fde_offset);
  return fde && fde->range.contains(address) ? fde : std::nullopt;
}

}  // namespace sonde
