#include "ingest/counter_weights.h"

#include <fmt/format.h>

#include <algorithm>

namespace sonde {
namespace {

// A lower rate is not the processor's: every thread was in the kernel for much of every interval.
constexpr double kSlowestClockGhz = 0.6;

template <class Change>
void change_samples_of(Profile& profile, EventId event, Change change) {
  for (Thread& thread : profile.threads) {
    for (Sample sample : std::exchange(thread.samples, {})) {
      if (sample.event == event) change(sample);
      thread.samples.push_back(sample);
    }
  }
}

// A thread that stays in user space between two samples shows the true rate, and any other a lower
// one. The very highest are too high: a thread that changes CPU finds a counter that is part full.
std::optional<double> clock_rate_ghz(const Profile& profile, EventId event) {
  std::vector<double> rates_ghz;
  for (const Thread& thread : profile.threads) {
    int64_t last_ns = INT64_MAX;
    for (const Sample& sample : thread.samples) {
      if (sample.event != event) continue;
      const int64_t gap_ns = sample.time_ns - std::exchange(last_ns, sample.time_ns);
      // The first periods are a few cycles long, and mostly the interrupt's own time.
      if (gap_ns <= profile.events[event].interval_ns / 20) continue;
      rates_ghz.push_back(static_cast<double>(sample.period) / static_cast<double>(gap_ns));
    }
  }
  if (rates_ghz.empty()) return std::nullopt;
  const auto high = rates_ghz.begin() + std::ssize(rates_ghz) * 9 / 10;
  std::ranges::nth_element(rates_ghz, high);
  return *high >= kSlowestClockGhz ? std::optional(*high) : std::nullopt;
}

uint32_t as_sample_ns(double time_ns) {
  return static_cast<uint32_t>(std::min<double>(time_ns, UINT32_MAX));
}

bool has_samples_of(const Profile& profile, EventId event) {
  return std::ranges::any_of(profile.threads, [&](const Thread& thread) {
    return std::ranges::find(thread.samples, event, &Sample::event) != thread.samples.end();
  });
}

}  // namespace

void weigh_user_cycles(Profile& profile) {
  std::vector<std::pair<EventId, std::optional<double>>> rates_ghz;
  std::optional<double> any_rate_ghz;  // for a kind of core that has too few samples of its own
  for (const EventId id : profile.events.ids()) {
    if (profile.events[id].cpu_time != SampledEvent::CpuTime::kEstimated) continue;
    rates_ghz.emplace_back(id, clock_rate_ghz(profile, id));
    any_rate_ghz = std::max(any_rate_ghz, rates_ghz.back().second);
  }
  for (const auto& [id, own_rate_ghz] : rates_ghz) {
    SampledEvent& event = profile.events[id];
    const std::optional<double> rate_ghz = own_rate_ghz ? own_rate_ghz : any_rate_ghz;
    if (!rate_ghz) event = {.name = event.name};
    if (!has_samples_of(profile, id)) continue;
    change_samples_of(profile, id, [&](Sample& sample) {
      sample.cpu_ns = rate_ghz ? as_sample_ns(static_cast<double>(sample.period) / *rate_ghz) : 0;
    });
    profile.diagnostics.note(
        rate_ghz
            ? fmt::format("Times are {} at {:.2f} GHz, the rate of the busiest stretches. They "
                          "are too high if even those were partly in the kernel. For exact "
                          "times, record cpu-clock.",
                          event.name, *rate_ghz)
            : fmt::format("{} is a count here, and not a time: no thread stayed in user space "
                          "for long enough to show the clock rate. For times, record "
                          "cpu-clock.",
                          event.name));
  }
}

void scale_multiplexed_event(Profile& profile, EventId event, double counted_share) {
  const std::string& name = profile.events[event].name;
  if (counted_share <= 0) {
    return profile.diagnostics.note(
        fmt::format("{} has no samples because other events held all the counters.", name));
  }
  constexpr double kLargestPeriod = 0x1p62;
  change_samples_of(profile, event, [&](Sample& sample) {
    sample.period = static_cast<uint64_t>(
        std::min(static_cast<double>(sample.period) / counted_share, kLargestPeriod));
    // The time between samples goes on while the event has no counter, but only a part is charged.
    const double ran_ns = std::max<double>(sample.cpu_ns, sample.cpu_delta_us * 1000.0);
    if (sample.cpu_ns != 0) sample.cpu_ns = as_sample_ns(ran_ns);
  });
  profile.diagnostics.note(
      fmt::format("{} was multiplexed: it had a counter for {:.0f}% of the time, and its figures "
                  "are scaled up to all of it.",
                  name, counted_share * 100));
}

}  // namespace sonde
