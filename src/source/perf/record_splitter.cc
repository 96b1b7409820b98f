#include "source/perf/record_splitter.h"

#include "base/error.h"
#include "source/perf/record_layouts.h"

namespace sonde {

std::optional<Bytes> RecordSplitter::next() {
  if (!make_available(sizeof(perf_event_header))) return std::nullopt;
  const perf_event_header header = header_of(&chunk_->bytes()[begin_]);
  const size_t size = header.size;
  // Unknown types are skipped, but no tool numbers its own this high.
  if (header.type > UINT16_MAX) fail("a record claims to be of type {}", header.type);
  if (size < sizeof(perf_event_header)) fail("a record claims to be {} bytes long", size);
  if (!make_available(size)) return std::nullopt;
  const Bytes record = chunk_->bytes().subspan(begin_, size);
  begin_ += size;
  consumed_bytes_ += size;
  return record;
}

void RecordSplitter::skip(uint64_t size, std::string* copy) {
  while (size > 0 && make_available(1)) {
    const size_t step = std::min<uint64_t>(size, end_ - begin_);
    if (copy) *copy += as_text(chunk_->bytes().subspan(begin_, step));
    begin_ += step;
    consumed_bytes_ += step;
    size -= step;
  }
}

bool RecordSplitter::make_available(size_t size) {
  if (end_ - begin_ >= size) return true;
  if (!chunk_ || begin_ + size > kChunkBytes) move_to_free_chunk();
  end_ += read_(chunk_->writable().subspan(end_));
  return end_ - begin_ >= size;
}

// Reusing chunks saves a page fault for every page of the file.
void RecordSplitter::move_to_free_chunk() {
  std::shared_ptr<Blob> free_chunk;
  if (!earlier_chunks_.empty() && earlier_chunks_.front().use_count() == 1) {
    free_chunk = std::move(earlier_chunks_.front());
    earlier_chunks_.pop_front();
  } else {
    free_chunk = std::make_shared<Blob>(Blob::zeroed(kChunkBytes));
  }
  if (chunk_) {
    std::memcpy(free_chunk->writable().data(), chunk_->bytes().data() + begin_, end_ - begin_);
    earlier_chunks_.push_back(chunk_);
  }
  chunk_ = std::move(free_chunk);
  end_ -= std::exchange(begin_, 0);
}

}  // namespace sonde
