#include "analysis/repeats.h"

#include <algorithm>
#include <cmath>

#include "analysis/heap_sites.h"
#include "analysis/significance.h"
#include "base/hash_map.h"

namespace sonde {
namespace {

// Each repeat costs a pass over the profile, and more would hardly sharpen an unpaired test.
constexpr size_t kMostRepeats = 10;

std::vector<Repeat> split_into_repeats(const Profile& profile, const Filter& filter, bool is_empty,
                                       RunOrder order) {
  const std::vector<Run>& runs = profile.recording.runs;
  const int64_t duration_ns = profile.recording.duration_ns;
  const bool has_accounts = !is_empty && filter.is_empty() && !profile.coverage.all_cpus;
  if (runs.empty() || filter.has_time_range()) {
    const int64_t end_ns = std::min(filter.to_ns.value_or(duration_ns), duration_ns);
    Repeat whole{.filter = filter, .elapsed_ns = end_ns - filter.from_ns.value_or(0)};
    const std::optional<Outcome>& outcome = profile.recording.outcome;
    if (outcome && has_accounts) whole.cpu_ns = outcome->user_ns + outcome->system_ns;
    return {whole};
  }
  const bool has_times = !profile.heap || profile.heap->has_times();
  const size_t most = order == RunOrder::kInTurn ? runs.size() : kMostRepeats;
  std::vector<Repeat> repeats(has_times ? std::min(runs.size(), most) : 1, {filter, 0});
  for (size_t i = 0; i < runs.size(); ++i) {
    Repeat& repeat = repeats[i * repeats.size() / runs.size()];
    ++repeat.run_count;
    repeat.elapsed_ns =
        saturating_sum(repeat.elapsed_ns, runs[i].span_ns.end - runs[i].span_ns.begin);
    if (has_accounts) repeat.cpu_ns = saturating_sum(repeat.cpu_ns.value_or(0), runs[i].cpu_ns);
    if (!has_times) continue;
    // A run that was cut short is not in `runs`, and must not count towards the last.
    const int64_t end_ns =
        i + 1 < runs.size() ? runs[i + 1].span_ns.begin : runs[i].span_ns.end + 1;
    const int64_t begin_ns = i == 0 ? INT64_MIN : runs[i].span_ns.begin;
    std::optional<Range<int64_t>>& runs_ns = repeat.filter.runs_ns;
    runs_ns = {runs_ns ? runs_ns->begin : begin_ns, end_ns};
  }
  return repeats;
}

// Of the whole profile. Unlike a selection, this needs no table of stacks.
Amount total_of_samples(const Profile& profile, const Weight& weight) {
  Amount total;
  for (const ThreadId id : choose_threads(profile, {})) {
    for (const Sample& sample : profile.threads[id].samples) {
      if (const auto value = weight_of(sample, weight, profile)) {
        total += {*value, weight.is_sum ? sample.count : 1};
      }
    }
  }
  return total;
}

}  // namespace

NoiseModel noise_of(const Profile& profile, const Weight& weight) {
  if (weight.kind == Weight::Kind::kSamples) return {.sample_weight = 1, .resolution = 1};
  if (weight.unit() == Unit::kMillionths) return {.sample_weight = kMillion, .resolution = 1};
  if (profile.heap && profile.heap->sample_bytes != 0) {
    const HeapAmount all = total_heap(profile, {}).heap.total;
    auto step = static_cast<double>(profile.heap->sample_bytes);
    if (weight.figure == HeapFigure::kBlocks && all.bytes != 0) {
      step *= static_cast<double>(all.blocks) / static_cast<double>(all.bytes);
    }
    return {.sample_weight = step, .resolution = step};
  }
  NoiseModel noise = weight.is_time() ? kNoiseOfTime : NoiseModel();
  const bool is_sampled = weight.is_sum ? weight.has_counts && weight.kind != Weight::Kind::kWait
                                        : weight.kind == Weight::Kind::kEvent || weight.has_cpu();
  if (!is_sampled) return noise;
  // An event that was recorded each time is exact.
  if (const Amount all = total_of_samples(profile, weight); all.weight > all.samples) {
    noise.sample_weight = static_cast<double>(all.weight) / static_cast<double>(all.samples);
    noise.resolution = noise.sample_weight;
  }
  return noise;
}

double slowest_to_keep(std::vector<double> values) {
  const double median = median_of(values);
  std::vector<double> deviations;
  for (const double value : values) deviations.push_back(std::abs(value - median));
  std::ranges::sort(values, std::greater());
  const double slowest_usual = values[values.size() / 5];
  return std::max({2 * slowest_usual - median, median * 1.1, median + 4.5 * median_of(deviations)});
}

RunFigures RunFigures::without_far_slower() const {
  RunFigures usual = *this;
  const double most = slowest_to_keep(values);
  std::erase_if(usual.values, [&](double value) { return value > most; });
  usual.noise.repeat_count = static_cast<int>(usual.values.size());
  usual.noise.run_count = noise.run_count * usual.noise.repeat_count / noise.repeat_count;
  if (noise.total != 0) usual.noise.total = mean_of(usual.values);
  return usual;
}

Repeats::Repeats(const Profile& profile, std::string file, const Filter& filter,
                 std::vector<std::string> absent_functions, RunOrder order)
    : profile_(profile),
      file_(std::move(file)),
      absent_functions_(std::move(absent_functions)),
      is_empty_(filter.functions.empty() && !absent_functions_.empty()),
      order_(order),
      repeats_(split_into_repeats(profile, filter, is_empty_, order)) {}

bool Repeats::has_whole_cpu_account() const {
  if (!has_cpu_account() || profile_.heap) return false;
  HashSet<int32_t> pids;
  for (const Process& process : profile_.processes) pids.insert(process.pid);
  if (std::ssize(pids) <= run_count()) return true;
  double account_ns = 0;
  for (const Repeat& repeat : repeats_) account_ns += static_cast<double>(*repeat.cpu_ns);
  const Amount sampled = total_of_samples(profile_, {Weight::Kind::kCpu});
  return static_cast<double>(sampled.weight) <= account_ns * 1.01;
}

int64_t Repeats::run_count() const {
  int64_t count = 0;
  for (const Repeat& repeat : repeats_) count += repeat.run_count;
  return count;
}

Selection Repeats::select(const Weight& weight, const Repeat& repeat) const {
  return is_empty_ ? Selection{weight} : select_samples(profile_, weight, repeat.filter);
}

RunFigures Repeats::figures(const NoiseModel& noise,
                            const std::function<int64_t(const Repeat&)>& total_of) const {
  RunFigures result{.noise = noise};
  for (const Repeat& repeat : repeats_) {
    result.values.push_back(static_cast<double>(total_of(repeat)) /
                            static_cast<double>(repeat.run_count));
  }
  result.noise.repeat_count = static_cast<int>(repeats_.size());
  result.noise.run_count = static_cast<double>(run_count());
  result.noise.total = mean_of(result.values);
  return result;
}

}  // namespace sonde
