#include "cli/pipeline.h"

#include "analysis/system_call_frames.h"
#include "analysis/wait_kinds.h"
#include "cli/terminal.h"
#include "os/machine.h"
#include "symbols/symbolicate.h"

namespace sonde {

Pipeline::Pipeline(Profile& profile, const IngestOptions& options, const FileFinder& finder,
                   Preloading preloading)
    : profile_(profile),
      finder_(finder),
      preloader_(finder, preloading == Preloading::kOnIdleCpu ? has_idle_cpu : nullptr),
      ingestor_(profile, options, finder) {
  if (preloading == Preloading::kNever) return;
  ingestor_.watch_binaries(std::bind_front(&SymbolPreloader::preload, &preloader_));
}

void Pipeline::add_names(bool add_jit_markers) {
  show_progress("Reading symbols");
  symbolicate(profile_, std::move(files_), finder_, add_jit_markers, &preloader_);
  remove_system_call_helpers(profile_);
  classify_waits(profile_);
}

}  // namespace sonde
