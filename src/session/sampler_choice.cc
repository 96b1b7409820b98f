#include "session/sampler_choice.h"

#include "source/perf/perf_access.h"
#include "source/perf/perf_source.h"
#include "source/poll/poll_source.h"

namespace sonde {
namespace {

// Null if there is none.
const char* option_that_needs_perf(const RecordOptions& options) {
  if (options.whole_system) return "--all";
  if (options.wants_faults) return "--faults";
  if (options.sampling.wants_scheduler) return "--sched";
  if (options.sampling.wants_rss) return "--rss";
  if (options.making.ingest.per_cpu_threads) return "--per-cpu-threads";
  return options.sampling.extra_events.empty() ? nullptr : "--event";
}

}  // namespace

std::unique_ptr<Sampler> open_sampler(const RecordOptions& options,
                                      const std::vector<int32_t>& pids, EventSink& sink,
                                      Diagnostics& diagnostics) {
  using enum RecordOptions::SamplerChoice;
  SamplingRequest request = options.sampling;
  const std::optional<Denial> denial =
      options.sampler == kAuto ? try_perf_ability(PerfAbility::kOwnPrograms) : std::nullopt;
  if (options.sampler != kPoll && !denial) {
    for (const int32_t pid : pids.empty() ? pids : list_process_trees(pids)) {
      request.thread_count += list_threads(pid).size();
    }
    return std::make_unique<PerfSource>(request, sink, diagnostics);
  }

  if (const char* option = option_that_needs_perf(options)) {
    if (denial) fail("cannot record: {} needs perf events, but {}", option, denial->as_clause());
    throw UsageError(fmt::format("{} needs perf events, and not --sampler poll", option));
  }
  if (denial) {
    diagnostics.note(
        fmt::format("Perf events would give more samples at less cost, and exact waits, but {}.",
                    denial->as_clause()));
  }
  const PollingRequest polling{options.has_own_rate ? request.rate_hz : PollSource::kDefaultRateHz,
                               request.stack_bytes, !request.skips_fault_counts};
  return std::make_unique<PollSource>(polling, sink, diagnostics);
}

}  // namespace sonde
