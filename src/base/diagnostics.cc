#include "base/diagnostics.h"

#include <algorithm>

namespace sonde {

void Diagnostics::note(std::string sentence) {
  if (std::ranges::find(notes_, sentence) == notes_.end()) notes_.push_back(std::move(sentence));
}

void Diagnostics::add(const Diagnostics& other) {
  for (const DamageKind& kind : kDamageKinds) count(kind.damage, other[kind.damage]);
  for (const std::string& sentence : other.notes_) note(sentence);
}

}  // namespace sonde
