#include "source/perf/ring_drain.h"

#include <array>
#include <bit>

#include "source/perf/record_layouts.h"

namespace sonde {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr uint64_t kOneWordFields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                    PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;

// Larger than any sample without a stack, such as that of a fault or of a wake-up.
constexpr size_t kLargestPlainSampleBytes = 256;

size_t offset_of_stack_size(const Ring& ring, uint64_t start, const perf_event_attr& attributes) {
  size_t offset = kWord * (1 + std::popcount(attributes.sample_type & kOneWordFields));
  if (attributes.sample_type & PERF_SAMPLE_CALLCHAIN) {
    offset += kWord * (1 + ring.word_at(start + offset));
  }
  if (attributes.sample_type & PERF_SAMPLE_RAW) {
    offset += sizeof(uint32_t) + static_cast<uint32_t>(ring.word_at(start + offset));
  }
  const bool has_registers = ring.word_at(start + offset) != PERF_SAMPLE_REGS_ABI_NONE;
  return offset + kWord * (1 + (has_registers ? std::popcount(attributes.sample_regs_user) : 0));
}

// As an allocator or a collector does all the time. There is no file to open in a hurry.
bool maps_plain_memory(const Ring& ring, uint64_t start, const perf_event_header& header) {
  constexpr size_t kPathOffset = 72;
  if (header.type != PERF_RECORD_MMAP2 || !(header.misc & PERF_RECORD_MISC_MMAP_DATA)) return false;
  const auto start_of_path = ring.word_at<std::array<char, kWord>>(start + kPathOffset);
  const std::string_view path(start_of_path.data(), start_of_path.size());
  return path.starts_with("//anon") || path.starts_with('[');
}

// Returns the size of the copy, which is itself a valid record.
size_t copy_sample(const Ring& ring, uint64_t start, const perf_event_attr& attributes,
                   Shedding shedding, Batch& batch) {
  uint8_t* const copy = batch.memory.writable().data() + batch.used_bytes;
  auto header = ring.word_at<perf_event_header>(start);
  const size_t size_offset = offset_of_stack_size(ring, start, attributes);
  const bool has_stack = ring.word_at(start + size_offset) != 0;
  uint64_t kept_bytes = has_stack ? ring.word_at(start + header.size - kWord) / kWord * kWord : 0;
  if (shedding == Shedding::kOuterFrames && kept_bytes > kShortenedStackBytes) {
    kept_bytes = kShortenedStackBytes;
    ++batch.shortened_stacks;
  }
  header.size = size_offset + kWord + kept_bytes;
  ring.copy_out(start, header.size, copy);
  std::memcpy(copy + size_offset, &kept_bytes, kWord);
  if (kept_bytes != 0) {
    std::memcpy(copy + header.size, &kept_bytes, kWord);
    header.size += kWord;
  }
  std::memcpy(copy, &header, sizeof header);
  return header.size;
}

}  // namespace

bool drain_ring(Ring& ring, uint64_t end, const perf_event_attr& attributes, Shedding shedding,
                Batch& batch) {
  uint64_t position = ring.tail();
  while (position < end) {
    const auto header = ring.word_at<perf_event_header>(position);
    if (header.size > batch.memory.size() - batch.used_bytes) break;
    if (header.type != PERF_RECORD_SAMPLE || header.size <= kLargestPlainSampleBytes) {
      ring.copy_out(position, header.size, batch.memory.writable().data() + batch.used_bytes);
      batch.used_bytes += header.size;
      batch.has_task_changes |= header.type != PERF_RECORD_SAMPLE && !is_switch(header) &&
                                !maps_plain_memory(ring, position, header);
      batch.has_sleeps |= is_switch_to_sleep(header);
    } else if (shedding == Shedding::kSamples) {
      ++batch.dropped_samples;
    } else {
      batch.used_bytes += copy_sample(ring, position, attributes, shedding, batch);
    }
    position += header.size;
  }
  ring.consume_to(position);
  return position == end;
}

}  // namespace sonde
