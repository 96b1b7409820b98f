#pragma once

#include <optional>
#include <string>
#include <vector>

#include "source/ftrace/dat_layout.h"

namespace sonde {

// The records of one CPU, from the pages of the kernel's ring buffer.
class CpuStream {
 public:
  CpuStream(Bytes file, const DatLayout& layout, const DatLayout::Buffer& buffer,
            const DatLayout::CpuData& data);

  // Moves to the next record. False at the end, or where the data can no longer be read.
  bool advance();

  int32_t cpu() const { return cpu_; }
  // These hold until the next `advance`.
  Bytes record() const { return record_; }
  uint64_t raw_time() const { return time_; }
  // How many events are missing before this record, or at the end; 0 if the number is unknown.
  std::optional<uint64_t> lost_before() const { return lost_before_; }
  // What was wrong with the data, if anything.
  const std::string& problem() const { return problem_; }

 private:
  bool next_page();
  void next_chunk();
  void start_page();
  bool is_out_of_order(uint64_t page_time) const;
  bool next_in_page();

  const DatLayout& layout_;
  const DatLayout::Buffer& buffer_;
  int32_t cpu_;
  bool is_truncated_ = false;
  EndianReader stored_;
  uint32_t chunks_left_ = 0;
  std::vector<uint8_t> chunk_;
  Bytes pages_;
  EndianReader entries_;
  Bytes record_;
  uint64_t time_ = 0;
  uint64_t page_time_ = 0;
  std::optional<uint64_t> lost_before_;
  std::string problem_;
};

}  // namespace sonde
