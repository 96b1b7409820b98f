#include "passes/passes.h"

#include "passes/frame_removal.h"
#include "passes/switch_costs.h"
#include "passes/track_shaping.h"
#include "passes/wait_stacks.h"
#include "symbols/demangle.h"
#include "symbols/symbolicate.h"

namespace sonde {
namespace {

void demangle_lock_names(Profile& profile) {
  for (Thread& thread : profile.threads) {
    for (WaitTarget& target : thread.targets) {
      if (!target.name.starts_with(kLockTargetPrefix)) continue;
      const size_t start = kLockTargetPrefix.size();
      const size_t size = target.name.find('+') - start;
      target.name.replace(start, size, demangle(target.name.substr(start, size)));
    }
  }
}

}  // namespace

void run_passes(Profile& profile, PassInput input) {
  const IngestOptions& options = input.options;
  for (const int64_t cpu_ns : input.cpu_times_ns) add_switch_costs(profile, cpu_ns);
  if (!options.schedule_only) {
    elide_deep_stacks(profile);
    estimate_wait_stacks(profile);
  }
  shape_tracks(profile, options, input.files.generated);
  if (options.schedule_only) return;
  symbolicate(profile, std::move(input.files), input.finder, options.jit_markers, input.preloader,
              input.cache);
  demangle_lock_names(profile);
  remove_system_call_helpers(profile);
  classify_waits(profile);
}

}  // namespace sonde
