#include "unwind/rule_cache.h"

#include <algorithm>
#include <utility>

namespace sonde {
namespace {

template <class T>
std::span<T> as_array_of(Blob& memory) {
  return {reinterpret_cast<T*>(memory.writable().data()), memory.size() / sizeof(T)};
}

}  // namespace

RuleCache::RuleCache()
    : shared_memory_(Blob::zeroed(kMostSharedRules * sizeof(SharedRule))),
      shared_index_memory_(Blob::zeroed(2 * kMostSharedRules * sizeof(uint16_t))),
      shared_rules_(as_array_of<SharedRule>(shared_memory_)),
      shared_index_(as_array_of<uint16_t>(shared_index_memory_)) {
  use_slots(kFewestSlots);
}

Blob RuleCache::use_slots(size_t count) {
  Blob before = std::exchange(slot_memory_, Blob::zeroed(count * sizeof(Slot)));
  slots_ = as_array_of<Slot>(slot_memory_);
  std::ranges::fill(slots_, Slot());  // a page that is read first would fault twice
  return before;
}

void RuleCache::place(const Slot& slot) {
  size_t at = first_slot(shared_rules_[slot.shared - 1].binary, slot.address);
  while (slots_[at].shared) at = (at + 1) & (slots_.size() - 1);
  slots_[at] = slot;
}

uint32_t RuleCache::share(const SharedRule& shared) {
  const Rule& rule = shared.rule;
  uint64_t hash = reinterpret_cast<uintptr_t>(shared.binary) + rule.cfa_operand;
  for (const RegisterRule& saved : std::span(rule.registers).first(rule.register_count)) {
    hash = hash * kGoldenRatio + saved.number + static_cast<uint64_t>(saved.operand) * 64;
  }
  size_t at = (hash * kGoldenRatio >> 40) % shared_index_.size();
  for (; shared_index_[at] != 0; at = (at + 1) % shared_index_.size()) {
    const SharedRule& known = shared_rules_[shared_index_[at] - 1];
    if (known.binary == shared.binary && known.rule == rule) return shared_index_[at];
  }
  shared_rules_[shared_count_++] = shared;
  return shared_index_[at] = shared_count_;
}

RuleCache::Found RuleCache::add(BinaryCfi& binary, ElfAddress address) {
  const bool needs_more_slots = address_count_ * 2 >= slots_.size();
  if (shared_count_ == kMostSharedRules || (needs_more_slots && slots_.size() == kMostSlots)) {
    use_slots(kFewestSlots);
    std::ranges::fill(shared_index_, 0);
    address_count_ = shared_count_ = 0;
  } else if (needs_more_slots) {
    const std::span<const Slot> old_slots = slots_;
    const Blob old_memory = use_slots(slots_.size() * 2);
    for (const Slot& slot : old_slots) {
      if (slot.shared) place(slot);
    }
  }
  Slot slot{address};
  SharedRule shared{&binary};
  if (const std::optional<BinaryCfi::Match> match = binary.find(address)) {
    shared.rule = compile_rule(*match->section, match->fde, address).value_or(Rule());
    slot.offset_in_function = std::min<uint64_t>(address - match->fde.range.begin, UINT32_MAX);
  }
  slot.shared = share(shared);
  place(slot);
  ++address_count_;
  return {shared_rules_[slot.shared - 1].rule, slot.offset_in_function};
}

}  // namespace sonde
