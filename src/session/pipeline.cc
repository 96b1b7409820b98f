#include "session/pipeline.h"

#include "os/machine.h"

namespace sonde {

Pipeline::Pipeline(Profile& profile, IngestOptions options, const FileFinder& finder,
                   Preloading preloading)
    : profile_(profile),
      options_(std::move(options)),
      preloader_(finder, preloading == Preloading::kOnIdleCpu ? has_idle_cpu : nullptr),
      ingestor_(std::in_place, profile, options_, finder),
      pass_input_{.options = options_, .finder = finder, .preloader = &preloader_} {
  if (preloading == Preloading::kNever) return;
  ingestor_->watch_binaries(std::bind_front(&SymbolPreloader::preload, &preloader_));
}

void Pipeline::finish_ingesting(std::optional<int64_t> end_clock_ns) {
  pass_input_.files = ingestor_->finish(end_clock_ns);
  pass_input_.cpu_times_ns = {ingestor_->sampled_clock_ns()};
  ingestor_.reset();  // the passes can use its memory
}

void Pipeline::finish_profile(Observer& observer, std::optional<int64_t> accounted_cpu_ns) {
  if (accounted_cpu_ns) pass_input_.cpu_times_ns.push_back(*accounted_cpu_ns);
  if (!options_.schedule_only) observer.on_activity("Reading symbols");
  run_passes(profile_, std::move(pass_input_));
}

}  // namespace sonde
