#pragma once

#include <array>
#include <atomic>
#include <string_view>

#include "agent/process.h"
#include "base/bytes.h"
#include "base/clock.h"

namespace sonde::agent {

// Attaches the largest bank of lanes that there is room for. False if there is none.
bool attach_lane_bank();
void detach_lane_bank();
// Whether sonde has closed the channel, or was killed.
bool reader_has_gone();

// Notes that this thread allocates or frees at `address`. True if no other ever has near there. The
// regions are as large as glibc's arenas, and two that share a place count as shared.
inline bool is_private_heap(uint64_t address) {
  constexpr uint64_t kRegionBytes = 64 * kMiB;
  constexpr uint32_t kShared = UINT32_MAX;
  static std::array<std::atomic<uint32_t>, 512> users;  // a thread's serial; 0 before the first
  std::atomic<uint32_t>& user = users[address / kRegionBytes % users.size()];
  uint32_t seen = user.load(std::memory_order_acquire);
  if (seen == this_thread.serial) return true;
  if (seen != kShared && (seen != 0 || !user.compare_exchange_strong(seen, this_thread.serial))) {
    user = kShared;
  }
  return false;
}

// Writes to one lane of the channel. When the lane is full it waits: nothing is ever dropped.
class LaneWriter {
 public:
  // False if sonde had none to spare, for a long time if `may_wait`.
  bool claim(uint32_t image, bool may_wait);
  // False without address space.
  bool map_slots();
  void unmap_slots();
  // Lets the image that claimed the lane claim it again.
  void leave_spare() { header_->is_spare = true; }
  // Whether it is of those that are left for processes that have none yet.
  bool is_among_last() const;
  bool is_waiting_for_sonde() const { return header_->writer_is_waiting != 0; }

  // sonde orders the operations of all threads by their times. So stamp the giving up of memory
  // before it happens, and the getting of it afterwards.
  void write(HeapOperation::Kind kind, uint32_t stack, uint64_t address, uint64_t size) {
    make_room(1);
    using enum HeapOperation::Kind;
    const bool is_small_block = (kind == kAllocate || kind == kFree) && size <= kSmallPageBytes;
    const bool is_private =
        *process.single_threaded || (is_private_heap(address) && is_small_block);
    publish({kind, 0, stack, now_in_ticks(is_private), address, size});
  }
  void write_unstamped(HeapOperation::Kind kind, uint32_t stack, uint64_t address, uint64_t size) {
    make_room(1);
    publish({kind, 0, stack, 0, address, size});
  }

  void send_text(Message message, uint64_t number, std::string_view text = {}) {
    send_parts(message, number, {}, text);
  }
  template <class Fields>
  void send(Message message, uint64_t number, const Fields& fields, std::string_view text = {}) {
    send_parts(message, number, {reinterpret_cast<const char*>(&fields), sizeof fields}, text);
  }

  void wake_reader() const;
  void wait_until_all_is_read() { wait_for_room(kLaneSlots); }

 private:
  size_t index_in_bank() const;

  int64_t now_in_ticks(bool is_private = false) const {
    if (!ticks_are_cycles_) [[unlikely]] {
      return monotonic_now_ns();
    }
    return is_private ? read_cycles() : read_cycles_in_order();
  }

  void make_room(size_t slot_count) {
    if (position_ + slot_count > next_check_) [[unlikely]] {
      wait_for_room(slot_count);
    }
  }

  void publish(const HeapOperation& operation) {
    // The reader had these lines last, and getting them back takes long.
    constexpr size_t kSlotsAhead = 16;
    __builtin_prefetch(&slots_[(position_ + kSlotsAhead) % kLaneSlots], 1);
    slots_[position_ % kLaneSlots] = operation;
    header_->write_position.store(++position_, std::memory_order_release);
  }

  void wait_for_room(size_t slot_count);
  void send_parts(Message message, uint64_t number, std::string_view fields, std::string_view text);

  LaneHeader* header_ = nullptr;
  HeapOperation* slots_ = nullptr;
  uint64_t position_ = 0;
  uint64_t next_check_ = 0;
  bool ticks_are_cycles_ = false;
};

}  // namespace sonde::agent
