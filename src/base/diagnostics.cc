#include "base/diagnostics.h"

#include <algorithm>

#include "base/text.h"

namespace sonde {

void Diagnostics::note(std::string text, BlindSpot blind_spot, std::string_view program) {
  // Each is compared with all before it, and a damaged file can cause millions.
  constexpr size_t kMostNotes = 1000;
  if (notes_.size() > kMostNotes) return;
  if (notes_.size() == kMostNotes) {
    return notes_.push_back({"Notes past the limit of 1000 are left out."});
  }
  if (std::ranges::count(notes_, text, &Note::text) != 0) return;
  notes_.push_back({std::move(text), blind_spot, std::string(base_name(program))});
}

void Diagnostics::add(const Diagnostics& other) {
  for (const DamageKind& kind : kDamageKinds) count(kind.damage, other[kind.damage]);
  for (const Note& one : other.notes_) note(one.text, one.blind_spot, one.program);
}

}  // namespace sonde
