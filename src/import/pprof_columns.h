#pragma once

#include <span>

#include "import/pprof_messages.h"
#include "model/profile.h"

namespace sonde {

// Says what the values of pprof's samples mean: the figures of a heap, or else a weight each.
class PprofColumns {
 public:
  struct Description {
    std::vector<pprof::ValueType> types;  // one without a name is left out
    std::string_view default_type;
    pprof::ValueType period_type;
    int64_t period = 0;
    std::string_view tool = "pprof";
  };

  // Gives the profile its events, or its heap.
  PprofColumns(const Description& description, Profile& profile);

  // One value for each type. Those that are not left out must not be negative.
  void add_row(Thread& thread, StackId stack, std::span<const int64_t> values) const;

 private:
  struct HeapColumn {
    size_t index;
    size_t figure;  // a row of the table of names
  };
  struct SumColumn {
    size_t index = 0;
    SampledEvent event;
    int64_t scale = 1;
    std::optional<size_t> count_index;
  };

  bool describe_heap(const Description& description, Profile& profile);
  void describe_sums(const Description& description, Profile& profile);

  std::vector<HeapColumn> heap_columns_;
  std::vector<SumColumn> sum_columns_;  // in the order of the events
};

}  // namespace sonde
