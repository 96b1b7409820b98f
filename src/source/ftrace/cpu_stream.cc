#include "source/ftrace/cpu_stream.h"

#include <utility>

#include "base/error.h"

namespace sonde {
namespace {

// In the "commit" word of a page.
constexpr uint64_t kLengthMask = (1U << 27) - 1;
constexpr uint64_t kLostCountFollows = 1U << 30;
constexpr uint64_t kEventsWereLost = 1U << 31;
constexpr uint64_t kMostLostEvents = uint64_t{1} << 40;  // a larger count is damage

// An entry's first word has a type of 5 bits and a time delta of 27. Types 1 to 28 give its length.
constexpr unsigned kDeltaBits = 27;
enum EntryType : uint32_t { kLongRecord = 0, kPadding = 29, kTimeExtend = 30, kTimeStamp = 31 };

// Every record has its type, its flags and its task.
constexpr uint64_t kCommonFieldBytes = 8;

}  // namespace

CpuStream::CpuStream(Bytes file, const DatLayout& layout, const DatLayout::Buffer& buffer,
                     const DatLayout::CpuData& data)
    : layout_(layout),
      buffer_(buffer),
      cpu_(data.cpu),
      stored_(file.subspan(std::min<uint64_t>(data.offset, file.size())),
              layout.metadata.is_big_endian),
      entries_({}, layout.metadata.is_big_endian) {
  if (data.size == 0) return;
  if (buffer.is_compressed) {
    chunks_left_ = stored_.remaining() >= sizeof(uint32_t) ? stored_.u32() : 1;
    return;
  }
  is_truncated_ = data.size > stored_.remaining();
  pages_ = stored_.take(std::min<uint64_t>(data.size, stored_.remaining()));
}

bool CpuStream::advance() {
  lost_before_.reset();
  while (true) {
    try {
      if (next_in_page()) return true;
      if (!next_page()) return false;
    } catch (const Error& error) {
      // The pages after a damaged one are still good.
      problem_ = is_truncated_ && pages_.empty() ? "it is truncated"
                                                 : fmt::format("it is damaged: {}", error.what());
      lost_before_ = lost_before_.value_or(0);
      entries_.take_rest();
    }
  }
}

bool CpuStream::next_page() {
  if (!pages_.empty()) {
    start_page();
    return true;
  }
  if (chunks_left_ > 0) {
    next_chunk();
    return true;
  }
  if (std::exchange(is_truncated_, false)) {
    problem_ = "it is truncated";
    lost_before_ = lost_before_.value_or(0);
  }
  return false;
}

void CpuStream::next_chunk() {
  EndianReader sizes = stored_;
  if (sizes.remaining() < 2 * sizeof(uint32_t) ||
      uint64_t{sizes.u32()} + 2 * sizeof(uint32_t) > stored_.remaining()) {
    chunks_left_ = 0;
    is_truncated_ = true;
    return;
  }
  --chunks_left_;
  read_compressed_block(stored_, *layout_.compression, chunk_, buffer_.cpus.size());
  pages_ = chunk_;
}

// One wrong time would stretch the whole trace. Of three pages, the middle one is to blame if the
// other two agree.
bool CpuStream::is_out_of_order(uint64_t page_time) const {
  if (pages_.size() < sizeof(uint64_t)) return page_time < page_time_;
  const uint64_t next_time = EndianReader(pages_, entries_.is_big_endian()).u64();
  return next_time != 0 && page_time_ <= next_time &&
         (page_time < page_time_ || page_time > next_time);
}

void CpuStream::start_page() {
  const Bytes page = pages_.first(std::min<size_t>(buffer_.page_bytes, pages_.size()));
  pages_ = pages_.subspan(page.size());
  const TracingMetadata& metadata = layout_.metadata;
  EndianReader reader(page, metadata.is_big_endian);
  time_ = reader.u64();
  const uint64_t commit = reader.number(metadata.kernel_long_bytes);
  const bool is_cut = page.size() < buffer_.page_bytes;
  const uint64_t length = commit & kLengthMask;
  if (is_out_of_order(time_) && (length != 0 || !pages_.empty())) {
    fail("the time of a page is out of order");
  }
  page_time_ = time_;
  entries_ = {reader.take(is_cut ? std::min(length, reader.remaining()) : length),
              metadata.is_big_endian};
  if (commit & kEventsWereLost) {
    const bool has_count =
        (commit & kLostCountFollows) && reader.remaining() >= metadata.kernel_long_bytes;
    const uint64_t count = has_count ? reader.number(metadata.kernel_long_bytes) : 0;
    lost_before_ = lost_before_.value_or(0) + (count <= kMostLostEvents ? count : 0);
  }
}

bool CpuStream::next_in_page() {
  while (entries_.remaining() >= sizeof(uint32_t)) {
    const uint32_t word = entries_.u32();
    const uint32_t type = entries_.is_big_endian() ? word >> kDeltaBits : word & 31;
    const uint64_t delta = entries_.is_big_endian() ? word & kLengthMask : word >> 5;
    if (type == kPadding && delta == 0) break;  // the rest of the page is unused
    if (type == kTimeStamp) {
      constexpr uint64_t kBitsThatDoNotFit = uint64_t{31} << 59;
      time_ = (time_ & kBitsThatDoNotFit) | ((uint64_t{entries_.u32()} << kDeltaBits) + delta);
      continue;
    }
    time_ += delta;
    if (type == kTimeExtend) {
      time_ += uint64_t{entries_.u32()} << kDeltaBits;
    } else if (type == kPadding) {
      entries_.skip(uint64_t{entries_.u32()} - sizeof(uint32_t));
    } else {
      const uint64_t size =
          type == kLongRecord ? uint64_t{entries_.u32()} - sizeof(uint32_t) : 4 * type;
      if (size < kCommonFieldBytes) fail("an event has only {} bytes", size);
      record_ = entries_.take(size);
      entries_.skip(std::min<uint64_t>(-size % 4, entries_.remaining()));
      return true;
    }
  }
  entries_.take_rest();
  return false;
}

}  // namespace sonde
