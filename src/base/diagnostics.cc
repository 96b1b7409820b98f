#include "base/diagnostics.h"

#include <algorithm>

namespace sonde {

void Diagnostics::note(std::string sentence) {
  // Each is compared with all before it, and a damaged file can cause millions.
  constexpr size_t kMostNotes = 1000;
  if (notes_.size() > kMostNotes) return;
  if (notes_.size() == kMostNotes) sentence = "Notes past the limit of 1000 are left out.";
  if (std::ranges::find(notes_, sentence) == notes_.end()) notes_.push_back(std::move(sentence));
}

void Diagnostics::add(const Diagnostics& other) {
  for (const DamageKind& kind : kDamageKinds) count(kind.damage, other[kind.damage]);
  for (const std::string& sentence : other.notes_) note(sentence);
}

}  // namespace sonde
