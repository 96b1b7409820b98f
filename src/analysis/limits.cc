#include "analysis/limits.h"

#include <algorithm>
#include <set>

#include "analysis/function_names.h"
#include "analysis/heap_sites.h"
#include "analysis/limit_judge.h"
#include "base/bytes.h"
#include "base/error.h"

namespace sonde {
namespace {

// Throws if the side lacks the metric.
Weight weight_of_metric(const Repeats& side, const Metric& metric) {
  const std::optional<HeapRecording>& heap = side.profile().heap;
  if (metric.needs_ad_hoc_mode && !(heap && heap->mode == HeapMode::kAdHoc)) {
    fail("{} is not from `sonde heap --mode ad-hoc`", side.file());
  }
  if (metric.name() == "rss" && !side.profile().coverage.memory_growth) {
    fail("{} is not from `sonde record --rss`; for the peak of any recording, limit {}",
         side.file(), kPeakRssMetric);
  }
  Weight weight = find_weight(side, metric.weight);
  if (metric.heap_part && !(heap && heap->has(*metric.heap_part))) {
    fail("{} lacks that figure; record it with `sonde heap`", side.file());
  }
  return weight;
}

// 0 if the unit is no time, as with DHAT's exact instruction counts.
int64_t ns_per_lifetime_unit(const HeapRecording& heap) {
  if (heap.time_unit == "µs" || heap.time_unit == "us") return kNsPerUs;
  return heap.time_unit == "ns" ? 1 : 0;
}

std::set<std::string_view> modules_without_names(const Profile& profile) {
  std::set<std::string_view> names;
  for (const Function& function : profile.functions) {
    if (!function.is_named && function.module &&
        profile.modules[function.module].kind == ModuleKind::kUser) {
      names.insert(profile.modules[function.module].name);
    }
  }
  return names;
}

// Throws unless the function, which AFTER lacks, can be taken to have gone.
void check_missing_function(const Sides& sides, const Limit& limit, bool was_there) {
  if (!was_there) {
    fail("nothing was recorded under \"{}\"; give a whole name, or a pattern with *",
         limit.function);
  }
  // The function may be there all the same, without its name.
  const Profile& before = sides[0].profile();
  const Profile& after = sides[1].profile();
  for (const FunctionId id : match_functions(after, without_parameters(limit.function)).functions) {
    const FunctionMatch earlier = match_functions(before, after.name_of(id));
    if (earlier.functions.empty() || earlier.kind != FunctionMatch::Kind::kExact) {
      fail("{} has \"{}\" in place of \"{}\"; give a name or a pattern with * that fits both",
           sides[1].file(), shorten_name(after.name_of(id), 100), limit.function);
    }
  }
  const ModuleId home =
      before.functions[match_functions(before, limit.function).functions[0]].module;
  for (const std::string_view module : modules_without_names(after)) {
    const bool is_new = std::ranges::count(before.modules, module, &Module::name) == 0;
    if ((home && module == before.modules[home].name) || is_new) {
      fail("{} has no \"{}\", and lacks the symbols of {}", sides[1].file(), limit.function,
           module);
    }
  }
}

RunFigures measure_metric(const Sides& sides, size_t index, const Limit& limit, bool has_function) {
  const Repeats& side = sides[index];
  const Metric metric = find_metric(limit.metric);
  const Weight weight = weight_of_metric(side, metric);
  if (limit.function.empty() && !metric.of_heap) return measure_total(sides, index, weight);
  const int64_t ns_per_unit =
      limit.metric == kLifetimesMetric ? ns_per_lifetime_unit(*side.profile().heap) : 0;
  const NoiseModel noise = ns_per_unit != 0 ? kNoiseOfTime : noise_of(side.profile(), weight);
  if (side.is_empty() || !has_function) return side.figures(noise, [](const Repeat&) { return 0; });

  Filter function_filter;
  if (!limit.function.empty()) function_filter.functions = {limit.function};
  const StackFilter is_in_function(side.profile(), function_filter);
  RunFigures result = side.figures(noise, [&](const Repeat& repeat) {
    if (metric.of_heap) {
      const int64_t figure =
          metric.of_heap(total_heap(side.profile(), repeat.filter, &is_in_function).heap);
      return ns_per_unit == 0 ? figure : std::min(figure, INT64_MAX / ns_per_unit) * ns_per_unit;
    }
    int64_t sum = 0;
    side.select(weight, repeat).for_each_stack([&](StackId stack, const Amount& amount) {
      if (is_in_function(stack)) sum += amount.weight;
    });
    return sum;
  });
  result.noise.total = 0;  // unknown
  return result;
}

void check_comparable(const Sides& sides, const Limit& limit) {
  const Profile& before = sides[0].profile();
  const Profile& after = sides[1].profile();
  for (const Repeats& side : sides) weight_of_metric(side, find_metric(limit.metric));
  if (limit.metric == "samples" && limit.needs_baseline() &&
      !std::ranges::equal(before.events, after.events, {}, &SampledEvent::interval_ns,
                          &SampledEvent::interval_ns)) {
    fail("the two were sampled at different rates; try cpu");
  }
  if (limit.metric == kLifetimesMetric && limit.needs_baseline() &&
      before.heap->time_unit != after.heap->time_unit) {
    fail("one profile counts time in {}, and the other in {}", before.heap->time_unit,
         after.heap->time_unit);
  }
}

Verdict check_elapsed(const Sides& sides, const Limit& limit) {
  for (const Repeats& side : sides) {
    if (side.profile().recording.duration_ns == 0) {
      fail("{} did not record how long it ran", side.file());
    }
  }
  if (!limit.function.empty()) fail("a function has no such figure; try wall");
  return judge_limit(limit, Unit::kNanoseconds, sides[0].figures(kNoiseOfTime, &Repeat::elapsed_ns),
                     sides[1].figures(kNoiseOfTime, &Repeat::elapsed_ns), sides[1].order());
}

Verdict check_peak_rss(const Sides& sides, const Limit& limit) {
  // The kernel updates its count in batches of pages, and maps a file's pages ahead of their use.
  constexpr NoiseModel kNoiseOfRss{.resolution = 256 * kKiB};
  if (!limit.function.empty() || sides[1].is_filtered()) {
    fail("it is a figure of the whole recording, and takes no function or filter");
  }
  const auto measure = [&](const Repeats& side) {
    const int64_t peak_bytes = peak_rss_bytes(side.profile());
    if (peak_bytes == 0) fail("{} did not record it", side.file());
    return RunFigures{{static_cast<double>(peak_bytes)}, kNoiseOfRss};
  };
  // A recording keeps only the highest of its runs, so more of them would not lower the noise.
  Verdict verdict =
      judge_limit(limit, Unit::kBytes, measure(sides[0]), measure(sides[1]), RunOrder::kApart);
  verdict.basis = Verdict::Basis::kHighest;
  verdict.is_settled = true;
  verdict.run_count = std::min(sides[0].run_count(), sides[1].run_count());
  verdict.runs_to_decide.reset();
  return verdict;
}

// The bound was read as a time, before the profile could say otherwise.
void restate_as_count(Limit& limit, const HeapRecording& heap) {
  if (limit.kind == Limit::Kind::kSoft) return;
  if (limit.has_unit) fail("these lifetimes are in {}; give a bare number", heap.time_unit);
  limit.bound /= kNsPerUs;
}

// None if a group's limit is skipped.
std::optional<Verdict> check_sum(const Sides& sides, Limit limit, bool gone_counts_as_zero) {
  const std::optional<HeapRecording>& heap = sides[1].profile().heap;
  try {
    check_comparable(sides, limit);
  } catch (const Error&) {
    if (limit.is_of_group && heap) return std::nullopt;
    throw;
  }
  const auto [was_there, is_there] =
      limit.function.empty()
          ? std::array{true, true}
          : which_have_function(sides[0].profile(), sides[1].profile(), limit.function);
  if (!is_there) check_missing_function(sides, limit, was_there);
  const bool is_ad_hoc = heap && heap->mode == HeapMode::kAdHoc;
  const bool is_in_steps = limit.metric == kLifetimesMetric && ns_per_lifetime_unit(*heap) == 0;
  if (is_in_steps) restate_as_count(limit, *heap);
  const Metric metric = find_metric(limit.metric);
  Unit unit = is_ad_hoc || is_in_steps ? Unit::kCount : metric.unit;
  // A bare bound was read before the profile could say what its sums are of.
  if (const Weight weight = weight_of_metric(sides[1], metric); weight.is_sum) {
    const bool was_bare = unit == Unit::kCount && limit.kind != Limit::Kind::kSoft;
    unit = weight.unit();
    if (was_bare) limit.bound *= static_cast<double>(steps_per_output_unit(unit));
  }
  Verdict verdict = judge_limit(limit, unit, measure_metric(sides, 0, limit, was_there),
                                measure_metric(sides, 1, limit, is_there), sides[1].order());
  verdict.function_is_gone = !is_there;
  if (!is_there && !gone_counts_as_zero) {
    verdict.result = Verdict::Result::kUndecided;
    // A brief function may yet get a sample.
    verdict.is_settled =
        !verdict.change.is_within_noise() || verdict.run_count >= kLeastRunsToClear;
    verdict.runs_to_decide.reset();
  }
  if (is_in_steps) verdict.counted = heap->time_unit;
  return verdict;
}

}  // namespace

int64_t peak_rss_bytes(const Profile& profile) {
  const Outcome outcome = profile.recording.outcome.value_or(Outcome());
  // The bound is within the resolution of a limit, and unlike a look at /proc it is always there.
  int64_t peak_bytes = std::max(outcome.peak_resident_bytes, outcome.peak_resident_bound_bytes);
  for (const Process& process : profile.processes) {
    peak_bytes = std::max(peak_bytes, process.peak_resident_bytes.value_or(0));
  }
  return peak_bytes;
}

std::vector<Verdict> check_limits(const Sides& sides, const std::vector<Limit>& limits,
                                  bool gone_counts_as_zero) {
  std::vector<Verdict> verdicts;
  for (const Limit& limit : limits) {
    try {
      const std::optional<Verdict> verdict =
          limit.metric == kElapsedMetric   ? check_elapsed(sides, limit)
          : limit.metric == kPeakRssMetric ? check_peak_rss(sides, limit)
                                           : check_sum(sides, limit, gone_counts_as_zero);
      if (verdict) verdicts.push_back(*verdict);
    } catch (const Error& error) {
      fail("cannot check the limit on {}: {}", limit.metric, error.what());
    }
  }
  return verdicts;
}

}  // namespace sonde
