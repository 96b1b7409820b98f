#pragma once

#include "ingest/options.h"
#include "model/code_files.h"
#include "model/profile.h"
#include "symbols/symbol_cache.h"
#include "symbols/symbol_preloader.h"

namespace sonde {

// What the passes need besides the profile. A partial file has only the first two.
struct PassInput {
  const IngestOptions& options;
  const FileFinder& finder;
  CodeFiles files;
  // The CPU time of all threads, by each measure that does not rest on context switches.
  std::vector<int64_t> cpu_times_ns;
  SymbolPreloader* preloader = nullptr;
  SymbolCache* cache = nullptr;
};

// Takes a profile of addresses, as the trackers leave it or a run of segments gives it, through
// every pass in order. Afterwards it can be analyzed and saved.
void run_passes(Profile& profile, PassInput input);

}  // namespace sonde
