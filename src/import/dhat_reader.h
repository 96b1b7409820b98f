#pragma once

#include "base/json_reader.h"
#include "import/code_builder.h"
#include "store/histogram_runs.h"

namespace sonde {

bool is_dhat_file(JsonValue root);

// Reads the files of Valgrind's DHAT and of dhat-rs into a profile that has no code yet.
class DhatReader {
 public:
  explicit DhatReader(Profile& profile) : profile_(profile), code_(profile) {}

  // Each file is a process. Throws if it is malformed.
  void add_file(JsonValue root);

 private:
  void read_recording(JsonValue root);
  StackId read_stack(JsonValue indexes, const std::vector<FrameId>& frames);
  HeapSite read_site(JsonValue point, JsonValue root);

  Profile& profile_;
  CodeBuilder code_;
  HistogramReader histograms_;
};

}  // namespace sonde
