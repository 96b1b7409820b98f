#pragma once

#include <optional>
#include <vector>

#include "agent/channel.h"
#include "os/shared_segment.h"

namespace sonde {

// The segments that hold the slots of the lanes. Only the lanes that were ever claimed are mapped.
class LaneBanks {
 public:
  // Makes those that the system and our address space have room for, and enters them in `channel`.
  explicit LaneBanks(Channel& channel);

  void permit(uint32_t uid) const;
  // Maps the lanes that were first claimed since the last call. The slots of others may move.
  void map_new_lanes();
  const std::vector<uint16_t>& mapped_lanes() const { return mapped_lanes_; }
  const HeapOperation* slots_of(uint16_t lane) const { return slots_[lane]; }

  // Calls `visit(lane)` for each that was ever claimed, mapped or not.
  template <class Visit>
  void for_each_used_lane(Visit visit) const {
    for (size_t bank = 0; bank < kBanks.size(); ++bank) {
      for (uint32_t i = 0; i < used_lane_count(bank); ++i) visit(kBanks[bank].first_lane + i);
    }
  }

 private:
  // Our own copy, since a program can write over the channel.
  struct OwnBank {
    std::optional<SharedSegment> segment;
    uint32_t usable_lanes = 0;
    uint32_t mapped_lanes = 0;
  };

  uint32_t used_lane_count(size_t bank) const {
    return std::min(channel_.banks[bank].lanes_ever_used.load(), banks_[bank].usable_lanes);
  }

  Channel& channel_;
  std::array<OwnBank, kBanks.size()> banks_;
  std::vector<uint16_t> mapped_lanes_;
  std::array<const HeapOperation*, kLaneCount> slots_{};
};

}  // namespace sonde
