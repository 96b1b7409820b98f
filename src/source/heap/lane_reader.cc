#include "source/heap/lane_reader.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "os/own_resources.h"

namespace sonde {

uint64_t agent_allowance_bytes() {
  constexpr uint32_t kUsualMegabytes = 4;
  const std::string_view text = environment_value(kAllowanceVariable);
  const std::optional<uint32_t> megabytes =
      text.empty() ? kUsualMegabytes : parse_integer<uint32_t>(text);
  if (!megabytes) fail("{} is '{}'; give a whole number of megabytes", kAllowanceVariable, text);
  return uint64_t{*megabytes} * kMiB;
}

LaneReader::LaneReader(const HeapRequest& request, EventSink& sink, Diagnostics& diagnostics,
                       std::function<void(const LaneMessage&)> on_message)
    : sink_(sink),
      diagnostics_(diagnostics),
      on_message_(std::move(on_message)),
      segment_(SharedSegment::create(sizeof(Channel))),
      channel_(*static_cast<Channel*>(segment_.address())) {
  channel_.magic = kChannelMagic;
  channel_.mode = request.mode;
  channel_.reads_interpreters = request.reads_interpreters;
  channel_.sample_bytes = request.sample_bytes;
  channel_.ticks_are_cycles = clock_.counts_cycles();
  channel_.allowance_bytes = agent_allowance_bytes();
  channel_.most_tally_bytes = address_space_limit_bytes() / 16;  // the Profile needs most of it
  hold_until_thread_ends(channel_.reader_lock);
}

LaneReader::~LaneReader() {
  close();
  pthread_mutex_unlock(&channel_.reader_lock);
}

void LaneReader::permit(uint32_t uid) const {
  segment_.permit(uid, 0600);
  banks_.permit(uid);
}

// It searches all lanes, since no message tells of one that was claimed and never written to.
void LaneReader::free_lanes_of(uint32_t image) {
  banks_.for_each_used_lane([&](uint16_t lane) {
    LaneHeader& header = channel_.lanes[lane];
    if (header.image != image) return;
    give_room(lane, header.write_position);
    header.is_spare = false;
    header.image = 0;
  });
}

void LaneReader::close() {
  channel_.is_closed = true;
  banks_.for_each_used_lane(
      [&](uint16_t lane) { give_room(lane, channel_.lanes[lane].read_position); });
}

void LaneReader::sleep(int64_t timeout_ns) {
  channel_.reader_is_asleep = 1;
  banks_.for_each_used_lane([&](uint16_t index) {
    const LaneHeader& lane = channel_.lanes[index];
    if (lane.writer_is_waiting || lane.write_position - lane.read_position > kLaneSlots / 4) {
      timeout_ns = 0;
    }
  });
  const timespec timeout{timeout_ns / kNsPerSecond, timeout_ns % kNsPerSecond};
  if (timeout_ns != 0) syscall(SYS_futex, &channel_.reader_is_asleep, FUTEX_WAIT, 1, &timeout);
  channel_.reader_is_asleep = 0;
}

void LaneReader::give_room(uint16_t lane, uint64_t position) {
  LaneHeader& header = channel_.lanes[lane];
  header.read_position = position;
  if (header.writer_is_waiting.exchange(0) != 0) {
    syscall(SYS_futex, &header.writer_is_waiting, FUTEX_WAKE, 1);
  }
}

bool LaneReader::read() {
  now_ticks_ = clock_.catch_up();
  banks_.map_new_lanes();
  for (const uint16_t lane : banks_.mapped_lanes()) {
    const LaneHeader& header = channel_.lanes[lane];
    const Cursor cursor{0, lane, header.read_position, header.write_position};
    const uint64_t slot_count = cursor.end - cursor.position;
    if (slot_count > kLaneSlots) diagnostics_.count(Damage::kBadRecords);
    if (slot_count != 0 && slot_count <= kLaneSlots) {
      cursors_.push_back(cursor);
    } else if (slot_count != 0 || header.writer_is_waiting) {
      give_room(lane, cursor.end);
    }
  }
  const bool has_any = !cursors_.empty();
  // Sorted so that the lane with the earliest record is last.
  while (!cursors_.empty()) {
    Cursor cursor = cursors_.back();
    size_t place = cursors_.size() - 1;
    if (!read_until(cursor, place == 0 ? now_ticks_ : cursors_[place - 1].ticks) ||
        cursor.ticks > now_ticks_) {
      give_room(cursor.lane, cursor.position);
      cursors_.pop_back();
      continue;
    }
    for (; place > 0 && cursors_[place - 1].ticks < cursor.ticks; --place) {
      cursors_[place] = cursors_[place - 1];
    }
    cursors_[place] = cursor;
  }
  flush();
  return has_any;
}

inline bool LaneReader::read_until(Cursor& cursor, int64_t last_ticks) {
  // A time this far ahead is damage, and would hold up the lane for good.
  constexpr int64_t kFarAheadTicks = int64_t{1} << 36;
  constexpr size_t kSlotsAhead = 32;
  const HeapOperation* const slots = banks_.slots_of(cursor.lane);
  while (cursor.position != cursor.end) {
    __builtin_prefetch(&slots[(cursor.position + kSlotsAhead) % kLaneSlots]);
    HeapOperation& operation = batch_[batch_size_] = slots[cursor.position % kLaneSlots];
    const bool is_stamped = operation.time > 0 && operation.time < now_ticks_ + kFarAheadTicks;
    if (is_stamped && operation.time > last_ticks) {
      cursor.ticks = operation.time;
      return true;
    }
    if (is_stamped) time_ns_ = std::max(time_ns_, clock_.to_ns(operation.time));
    operation.time = latest_times_ns_[cursor.lane] = time_ns_;
    operation.lane = cursor.lane;
    ++cursor.position;
    if (operation.kind == HeapOperation::Kind::kMessage) [[unlikely]] {
      read_message(cursor, HeapOperation(operation));
    } else if (++batch_size_ == batch_.size()) {
      flush();
    }
  }
  return false;
}

void LaneReader::read_message(Cursor& cursor, const HeapOperation& header) {
  constexpr size_t kSlotBytes = sizeof(HeapOperation);
  flush();
  if (header.size > std::min(kLongestMessageBytes, (cursor.end - cursor.position) * kSlotBytes)) {
    return diagnostics_.count(Damage::kBadRecords);
  }
  std::string content;
  while (content.size() < header.size) {
    const HeapOperation& slot = banks_.slots_of(cursor.lane)[cursor.position++ % kLaneSlots];
    content.append(reinterpret_cast<const char*>(&slot),
                   std::min(kSlotBytes, header.size - content.size()));
  }
  on_message_({static_cast<Message>(header.stack), cursor.lane, channel_.lanes[cursor.lane].image,
               header.time, header.address, content});
}

void LaneReader::flush() {
  if (batch_size_ == 0) return;
  sink_.on_event({.time_ns = time_ns_,
                  .body = HeapEvent{std::span(batch_).first(std::exchange(batch_size_, 0))}});
}

}  // namespace sonde
