#pragma once

#include "base/json_reader.h"
#include "model/stack_index.h"
#include "store/histogram_runs.h"

namespace sonde {

bool is_dhat_file(JsonValue root);

// Reads the files of Valgrind's DHAT and of dhat-rs into a profile that has no code yet.
class DhatReader {
 public:
  explicit DhatReader(Profile& profile) : profile_(profile), index_(profile.stacks) {}

  // Each file is a process. Throws if it is malformed.
  void add_file(JsonValue root);

 private:
  void read_recording(JsonValue root);
  Frame parse_frame(std::string_view text);
  StackId read_stack(JsonValue indexes, const std::vector<Frame>& frames);
  HeapSite read_site(JsonValue point, JsonValue root);

  Profile& profile_;
  StackIndex index_;
  HistogramReader histograms_;
  HashMap<std::string, ModuleId> modules_;
  HashMap<std::tuple<StringId, ModuleId, StringId>, FunctionId> functions_;
  HashMap<std::tuple<FunctionId, uint64_t, uint32_t, uint8_t>, FrameId> frames_;
};

}  // namespace sonde
