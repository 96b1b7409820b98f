#include "passes/thinning.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>

#include "model/stack_index.h"

namespace sonde {
namespace {

// Chooses one row to stand for a group, each with a chance in proportion to its weight. Taking
// every Nth would fall in step with a program that repeats itself.
class Lottery {
 public:
  // `total` includes `weight`.
  bool takes_over(double weight, double total) {
    return static_cast<double>(random_() >> 11) * 0x1p-53 * total <= weight;
  }

 private:
  std::mt19937_64 random_;  // the same seed always, so the same file gives the same result
};

template <class Integer>
bool sum_fits(Integer left, Integer right) {
  return !__builtin_add_overflow(left, right, &left);
}

bool can_absorb(const Sample& sum, const Sample& sample) {
  return sum_fits(sum.period, sample.period) && sum_fits(sum.cpu_ns, sample.cpu_ns) &&
         sum_fits(sum.cpu_delta_us, sample.cpu_delta_us) && sum_fits(sum.count, sample.count);
}

Samples thin_samples(const Samples& samples, size_t factor, Lottery& lottery) {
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
    if (lottery.takes_over(static_cast<double>(is_timed ? sample.cpu_ns : sample.period),
                           static_cast<double>(is_timed ? sum.cpu_ns : sum.period))) {
      sum.time_ns = sample.time_ns;
      sum.stack = sample.stack;
    }
  }
  std::ranges::stable_sort(kept, {}, &Sample::time_ns);
  Samples result;
  for (const Sample& sample : kept) result.push_back(sample);
  return result;
}

// The length that only one in `factor` exceeds.
int64_t longest_short_ns(std::vector<int64_t> lengths_ns, size_t factor) {
  if (lengths_ns.empty()) return 0;
  const auto limit = lengths_ns.begin() + lengths_ns.size() / factor;
  std::ranges::nth_element(lengths_ns, limit, std::greater());
  return *limit;
}

// Neighbouring short spans, as one span for each state and kind of wait among them.
class SpanGroup {
 public:
  size_t size() const { return size_; }

  void add(const StateSpan& span, int64_t length_ns, Lottery& lottery) {
    if (size_++ == 0) start_ns_ = span.start_ns;
    const auto part = std::ranges::find_if(parts_, [&](const Part& one) {
      return one.span.state == span.state && one.span.kind == span.kind;
    });
    if (part == parts_.end()) return parts_.push_back({span, length_ns});
    part->length_ns += length_ns;
    if (lottery.takes_over(static_cast<double>(length_ns), static_cast<double>(part->length_ns))) {
      part->span = span;
    }
    part->span.stack_is_estimated = bool(part->span.stack);
  }

  void move_to(std::vector<StateSpan>& spans) {
    for (Part& part : parts_) {
      part.span.start_ns = std::exchange(start_ns_, start_ns_ + part.length_ns);
      part.span.waker = {};  // the wake-up is no longer where it was
      spans.push_back(part.span);
    }
    *this = {};
  }

 private:
  struct Part {
    StateSpan span;
    int64_t length_ns;
  };

  std::vector<Part> parts_;
  int64_t start_ns_ = 0;
  size_t size_ = 0;
};

void thin_spans(Thread& thread, size_t factor, Lottery& lottery) {
  // A group leaves about four spans, and each long span starts another group.
  const size_t group_size = 8 * factor;
  if (thread.spans.empty()) return;
  std::vector<int64_t> lengths_ns;
  thread.for_each_span(
      [&](const StateSpan& span, int64_t end_ns) { lengths_ns.push_back(end_ns - span.start_ns); });
  const int64_t short_ns = longest_short_ns(std::move(lengths_ns), group_size);

  std::vector<StateSpan> spans;
  std::vector<HolderSighting> holders;
  auto sighting = thread.holders.begin();
  SpanGroup group;
  thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
    const bool stays = end_ns - span.start_ns > short_ns || span.state == RunState::kEnded;
    if (stays || group.size() == group_size) group.move_to(spans);
    if (stays) {
      spans.push_back(span);
    } else {
      group.add(span, end_ns - span.start_ns, lottery);
    }
    for (; sighting != thread.holders.end() && sighting->time_ns < end_ns; ++sighting) {
      if (stays) holders.push_back(*sighting);
    }
  });
  group.move_to(spans);
  spans.push_back(thread.spans.back());
  thread.spans = std::move(spans);
  thread.holders = std::move(holders);
}

// Rare markers, and instants such as gaps, all stay.
void thin_markers(std::vector<Marker>& markers, size_t factor) {
  constexpr size_t kFewestToThin = 1000;
  std::map<StringId, std::vector<int64_t>> lengths_ns;
  for (const Marker& marker : markers) {
    if (marker.end_ns) lengths_ns[marker.name].push_back(*marker.end_ns - marker.start_ns);
  }
  HashMap<StringId, int64_t> short_ns;
  for (auto& [name, lengths] : lengths_ns) {
    if (lengths.size() >= kFewestToThin) short_ns[name] = longest_short_ns(lengths, factor);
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
  Lottery lottery;
  for (Thread& thread : profile.threads) {
    thread.samples = thin_samples(thread.samples, factor, lottery);
    thin_spans(thread, factor, lottery);
    thin_markers(thread.markers, factor);
    thin_rows(thread.growth, factor, [&](MemoryGrowth& sum, const MemoryGrowth& growth) {
      if (sum_fits(sum.bytes, growth.bytes)) sum.bytes += growth.bytes;
      if (lottery.takes_over(static_cast<double>(growth.bytes), static_cast<double>(sum.bytes))) {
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
  profile.diagnostics.note(fmt::format(
      "Thinned to one sample in {}, with short states merged. Total times hold; for counts of "
      "switches and waits, their lengths and lock holders, use the whole profile.",
      factor));
}

}  // namespace sonde
