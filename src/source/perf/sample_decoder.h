#pragma once

#include <vector>

#include "base/byte_reader.h"
#include "base/hash_map.h"
#include "source/perf/record_layouts.h"

namespace sonde {

// PERF_FORMAT_LOST, from Linux 6.0: reading an event also gives how many records it lost.
inline constexpr uint64_t kReadLostCount = 1U << 4;

// PERF_RECORD_CALLCHAIN_DEFERRED, from Linux 6.19. A sample has a cookie in place of its user
// callchain, which follows in this record when the thread returns to user space.
inline constexpr uint32_t kDeferredChainRecord = 22;

class SampleDecoder {
 public:
  explicit SampleDecoder(Arch arch) : arch_(arch) {}

  // Fills a new `sample`, which is valid until the next call. Throws if the record is too short.
  void decode(const perf_event_header& header, const RecordStamp& stamp, SampleEvent& sample);

  // The body of that record must be added before its samples are decoded, and removed after them.
  void add_deferred_chain(Bytes body);
  void remove_deferred_chain(Bytes body);

 private:
  // These return whether the user chain lacks its outer frames.
  bool read_callchain(ByteReader& reader, const RecordLayout& layout, bool starts_in_kernel);
  bool take_deferred_chain(uint64_t cookie);
  bool read_call_stack(Bytes branches, const RecordStamp& stamp, bool in_kernel);

  Arch arch_;
  std::vector<uint64_t> kernel_chain_;
  std::vector<uint64_t> user_chain_;
  Registers registers_;
  HashMap<uint64_t, std::vector<uint64_t>> deferred_chains_;  // by cookie
};

}  // namespace sonde
