#include "passes/thinning.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <random>

#include "model/stack_index.h"
#include "passes/span_folding.h"

namespace sonde {
namespace {

// Reservoir sampling: whether a row replaces the one that stands for its group, whose weight with
// this row is `total`. Taking every Nth would fall in step with a program that repeats itself.
bool takes_over(double weight, double total, std::mt19937_64& random) {
  return static_cast<double>(random() >> 11) * 0x1p-53 * total <= weight;
}

template <class Integer>
bool sum_fits(Integer left, Integer right) {
  return !__builtin_add_overflow(left, right, &left);
}

bool can_absorb(const Sample& sum, const Sample& sample) {
  return sum_fits(sum.period, sample.period) && sum_fits(sum.cpu_ns, sample.cpu_ns) &&
         sum_fits(sum.cpu_delta_us, sample.cpu_delta_us) && sum_fits(sum.count, sample.count);
}

Samples thin_samples(const Samples& samples, size_t factor, std::mt19937_64& random) {
  struct EventSamples {
    size_t position = 0;
    size_t size = 0;
  };
  std::vector<Sample> kept;
  HashMap<EventId, EventSamples> groups;
  for (const Sample& sample : samples) {
    EventSamples& group = groups[sample.event];
    if (group.size % factor == 0 || !can_absorb(kept[group.position], sample)) {
      group = {kept.size(), 1};
      kept.push_back(sample);
      continue;
    }
    ++group.size;
    Sample& sum = kept[group.position];
    sum.period += sample.period;
    sum.cpu_ns += sample.cpu_ns;
    sum.cpu_delta_us += sample.cpu_delta_us;
    sum.count += sample.count;
    // Reports weigh a CPU sample by its time, and any other by its period.
    const bool is_timed = sum.cpu_ns != 0;
    if (takes_over(static_cast<double>(is_timed ? sample.cpu_ns : sample.period),
                   static_cast<double>(is_timed ? sum.cpu_ns : sum.period), random)) {
      sum.time_ns = sample.time_ns;
      sum.stack = sample.stack;
    }
  }
  std::ranges::stable_sort(kept, {}, &Sample::time_ns);
  Samples result;
  for (const Sample& sample : kept) result.push_back(sample);
  return result;
}

// Rare markers, and instants such as gaps, all stay.
void thin_markers(std::vector<Marker>& markers, size_t factor) {
  constexpr size_t kFewestToThin = 1000;
  std::map<StringId, std::vector<int64_t>> lengths_ns;
  for (const Marker& marker : markers) {
    if (marker.end_ns) lengths_ns[marker.name].push_back(*marker.end_ns - marker.start_ns);
  }
  HashMap<StringId, int64_t> short_ns;
  for (const auto& [name, lengths] : lengths_ns) {
    if (lengths.size() < kFewestToThin) continue;
    short_ns[name] = length_exceeded_by(lengths, lengths.size() / factor);
  }
  std::erase_if(markers, [&](const Marker& marker) {
    const auto limit = short_ns.find(marker.name);
    return marker.end_ns && limit != short_ns.end() &&
           *marker.end_ns - marker.start_ns <= limit->second;
  });
}

// `absorb(kept, row)` puts a row into the first of its group.
template <class Row, class Absorb>
void thin_rows(std::vector<Row>& rows, size_t factor, Absorb absorb) {
  std::vector<Row> kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i % factor == 0 || i + 1 == rows.size()) {
      kept.push_back(rows[i]);
    } else {
      absorb(kept.back(), rows[i]);
    }
  }
  rows = std::move(kept);
}

}  // namespace

void thin_profile(Profile& profile, size_t factor) {
  factor = std::min<size_t>(factor, UINT32_MAX);  // the most that a sample can stand for
  FoldingRule rule;
  fold_spans_until(profile, count_spans(profile) / factor, std::bit_width(factor) + 1, rule);
  std::mt19937_64 random;  // the same seed always, so the same file gives the same result
  for (Thread& thread : profile.threads) {
    thread.samples = thin_samples(thread.samples, factor, random);
    thin_markers(thread.markers, factor);
    thin_rows(thread.growth, factor, [&](MemoryGrowth& sum, const MemoryGrowth& growth) {
      if (sum_fits(sum.bytes, growth.bytes)) sum.bytes += growth.bytes;
      if (takes_over(static_cast<double>(growth.bytes), static_cast<double>(sum.bytes), random)) {
        sum.stack = growth.stack;
      }
    });
  }
  for (Process& process : profile.processes) {
    thin_rows(process.memory, factor, [](MemoryPoint& highest, const MemoryPoint& point) {
      if (resident_bytes(point.bytes) > resident_bytes(highest.bytes)) highest = point;
    });
  }
  for (CpuRecord& cpu : profile.cpus) {
    thin_rows(cpu.idle, factor, [](Range<int64_t>& sum, const Range<int64_t>& stretch) {
      sum.end += stretch.end - stretch.begin;
    });
  }
  rewrite_stacks(profile, [](StackIndex& index, StackId caller, FrameId frame) {
    return index.intern(caller, frame);
  });
  profile.diagnostics.note(fmt::format("Thinned to one sample in {}. Total times hold.", factor));
}

}  // namespace sonde
