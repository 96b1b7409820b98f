#include "source/heap/lane_banks.h"

#include <algorithm>

#include "base/error.h"
#include "os/own_resources.h"

namespace sonde {

LaneBanks::LaneBanks(Channel& channel) : channel_(channel) {
  // Most of our address space is left for the Profile.
  const uint64_t most_lanes = std::max<uint64_t>(address_space_limit_bytes() / 4 / kLaneBytes, 1);
  bool has_any = false;
  for (size_t index = 0; index < kBanks.size(); ++index) {
    OwnBank& bank = banks_[index];
    try {
      bank.segment = SharedSegment::create(kBanks[index].size_bytes());
    } catch (const Error&) {
      if (!has_any && index + 1 == kBanks.size()) throw;
      continue;
    }
    has_any = true;
    bank.segment->map_only_first(1);
    bank.usable_lanes = std::min<uint64_t>(kBanks[index].lane_count, most_lanes);
    channel.banks[index].segment_id = bank.segment->id();
    channel.banks[index].usable_lanes = bank.usable_lanes;
  }
}

void LaneBanks::permit(uint32_t uid) const {
  for (const OwnBank& bank : banks_) {
    if (bank.segment) bank.segment->permit(uid, 0600);
  }
}

void LaneBanks::map_new_lanes() {
  for (size_t index = 0; index < kBanks.size(); ++index) {
    OwnBank& bank = banks_[index];
    const uint32_t count = used_lane_count(index);
    if (count <= bank.mapped_lanes) continue;
    if (!bank.segment->map_only_first(count * kLaneBytes)) throw std::bad_alloc();
    const auto* slots = static_cast<const HeapOperation*>(bank.segment->address());
    for (uint32_t i = 0; i < count; ++i) {
      const uint16_t lane = kBanks[index].first_lane + i;
      slots_[lane] = slots + i * kLaneSlots;
      if (i >= bank.mapped_lanes) mapped_lanes_.push_back(lane);
    }
    bank.mapped_lanes = count;
  }
}

}  // namespace sonde
