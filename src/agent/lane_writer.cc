#include "agent/lane_writer.h"

#include <linux/futex.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "agent/segment_handle.h"

namespace sonde::agent {
namespace {

constinit SegmentHandle bank_segment;
size_t bank_index = 0;

Bank& own_bank() { return process.channel->banks[bank_index]; }
LaneHeader* lanes_of_own_bank() { return &process.channel->lanes[kBanks[bank_index].first_lane]; }

LaneHeader* claim_free_lane(uint32_t image) {
  Bank& bank = own_bank();
  const uint32_t count = std::min(bank.usable_lanes, kBanks[bank_index].lane_count);
  for (uint32_t index = 0; index < count; ++index) {
    LaneHeader& lane = lanes_of_own_bank()[index];
    uint32_t owner = lane.image;
    if (owner == image && lane.is_spare.exchange(false)) return &lane;
    if (owner != 0 || !lane.image.compare_exchange_strong(owner, image)) continue;
    uint32_t used = bank.lanes_ever_used;
    while (used <= index && !bank.lanes_ever_used.compare_exchange_weak(used, index + 1)) {
    }
    return &lane;
  }
  return nullptr;
}

}  // namespace

bool reader_has_gone() {
  Channel& channel = *process.channel;
  if (channel.is_closed) return true;
  const int result = pthread_mutex_trylock(&channel.reader_lock);
  if (result == EBUSY) return false;
  channel.is_closed = true;
  if (result == 0 || result == EOWNERDEAD) pthread_mutex_unlock(&channel.reader_lock);
  return true;
}

bool attach_lane_bank() {
  for (size_t index = 0; index < kBanks.size(); ++index) {
    const Bank& bank = process.channel->banks[index];
    if (bank.usable_lanes != 0 &&
        bank_segment.attach(bank.segment_id, kBanks[index].size_bytes())) {
      bank_index = index;
      return true;
    }
  }
  return false;
}

void detach_lane_bank() { bank_segment.detach(); }

bool LaneWriter::claim(uint32_t image, bool may_wait) {
  // The lanes of processes that have ended come free within milliseconds.
  constexpr timespec kPause{.tv_nsec = 10 * kNsPerMs};
  for (int tries = may_wait ? 20 : 0; !(header_ = claim_free_lane(image)); --tries) {
    if (tries == 0 || reader_has_gone()) return false;
    system_call(SYS_nanosleep, &kPause, nullptr);
  }
  position_ = next_check_ = header_->write_position;
  ticks_are_cycles_ = process.channel->ticks_are_cycles;
  return true;
}

bool LaneWriter::map_slots() {
  slots_ =
      static_cast<HeapOperation*>(bank_segment.map_part(index_in_bank() * kLaneBytes, kLaneBytes));
  return slots_ != nullptr;
}

void LaneWriter::unmap_slots() { unmap_array(std::exchange(slots_, nullptr), kLaneSlots); }

size_t LaneWriter::index_in_bank() const { return header_ - lanes_of_own_bank(); }

bool LaneWriter::is_among_last() const { return index_in_bank() >= own_bank().usable_lanes / 2; }

void LaneWriter::wake_reader() const {
  std::atomic<uint32_t>& is_asleep = process.channel->reader_is_asleep;
  if (is_asleep.exchange(0) != 0) system_call(SYS_futex, &is_asleep, FUTEX_WAKE, 1);
}

void LaneWriter::wait_for_room(size_t slot_count) {
  constexpr timespec kLongestWait{.tv_nsec = 100 * kNsPerMs};
  constexpr size_t kSlotsBetweenChecks = kLaneSlots / 8;
  const auto room = [&] { return kLaneSlots - (position_ - header_->read_position); };
  if (room() < kLaneSlots / 2) wake_reader();
  while (room() < slot_count && process.is_recording) {
    header_->writer_is_waiting = 1;
    wake_reader();
    if (reader_has_gone()) {
      stop_recording();
    } else if (room() < slot_count) {
      system_call(SYS_futex, &header_->writer_is_waiting, FUTEX_WAIT, 1, &kLongestWait);
    }
  }
  next_check_ = position_ + std::min(room(), kSlotsBetweenChecks);
}

void LaneWriter::send_parts(Message message, uint64_t number, std::string_view fields,
                            std::string_view text) {
  constexpr size_t kSlotBytes = sizeof(HeapOperation);
  text.remove_suffix(text.size() - std::min(text.size(), kLongestMessageBytes - fields.size()));
  const size_t size = fields.size() + text.size();
  const size_t slot_count = 1 + (size + kSlotBytes - 1) / kSlotBytes;
  make_room(slot_count);
  slots_[position_ % kLaneSlots] = {HeapOperation::Kind::kMessage,
                                    0,
                                    static_cast<uint32_t>(message),
                                    now_in_ticks(),
                                    number,
                                    size};
  size_t offset = (position_ + 1) * kSlotBytes;
  for (const std::string_view part : {fields, text}) {
    for (const char byte : part) {
      reinterpret_cast<char*>(slots_)[offset++ % (kLaneSlots * kSlotBytes)] = byte;
    }
  }
  position_ += slot_count;
  header_->write_position.store(position_, std::memory_order_release);
}

}  // namespace sonde::agent
