#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "event/source_info.h"
#include "source/perf/record_layouts.h"
#include "source/tracepoint/tracing_metadata.h"

namespace sonde {

// What a perf.data says about its recording. A file keeps this in its header and in "feature"
// sections; a pipe sends it as records ahead of the data.
class DataMetadata {
 public:
  // Each throws if `bytes` is malformed.
  void add_event(Bytes attributes, Bytes ids);
  void add_feature(uint64_t feature, Bytes bytes);
  void add_build_id(Bytes record);
  void update_event(Bytes body);
  void add_tracing_data(Bytes bytes) { read_leading_blocks(bytes, tracing_); }
  void add_thread_map(Bytes body);

  bool has_events() const { return !events_.empty(); }
  bool has_command_line() const { return has_command_line_; }
  bool defers_callchains() const;
  const std::vector<int32_t>& followed_tids() const { return followed_tids_; }
  const TracingMetadata& tracing() const { return tracing_; }
  // Fills `layouts` too.
  SourceInfo finish(RecordLayouts& layouts, Diagnostics& diagnostics);

 private:
  struct Described {
    perf_event_attr attributes{};
    std::vector<uint64_t> ids;
    std::string name;
  };

  void read_event_names(Bytes bytes);
  void read_command_line(Bytes bytes);
  void read_simpleperf_settings(Bytes bytes);
  void read_processor_limits(Bytes bytes);
  SampleRole role_of(const perf_event_attr& attributes) const;
  void describe_scheduling();
  void keep_one_measure_of_cpu();
  void find_whether_kernel_is_sampled();
  void note_shared_counters(Diagnostics& diagnostics) const;

  std::vector<Described> events_;
  SourceInfo info_{.sampler = "perf"};
  TracingMetadata tracing_;
  bool has_command_line_ = false;
  std::optional<bool> has_no_target_;
  std::vector<int32_t> followed_tids_;
  uint32_t branch_depth_ = 32;  // the most of any processor, unless the file says
  std::string host_name_;
  std::string kernel_release_;
};

}  // namespace sonde
