#include "analysis/fractions.h"

#include "analysis/selection.h"
#include "base/error.h"

namespace sonde {
namespace {

EventId event_of_counts(const Profile& profile) {
  const std::vector<Weight> weights = available_weights(profile);
  const auto found = std::ranges::find(weights, "counts", &Weight::name);
  return found == weights.end() ? EventId() : found->event;
}

void count_in_millionths(Profile& profile, EventId event) {
  SampledEvent::Sum& sum = profile.events[event].sum;
  if (std::exchange(sum, SampledEvent::Sum::kMillionths) == SampledEvent::Sum::kMillionths) return;
  uint64_t room = kLargestTotalWeight / kMillion;
  for (Thread& thread : profile.threads) {
    for (Sample sample : std::exchange(thread.samples, {})) {
      if (sample.event == event) {
        if (sample.period > std::exchange(room, room - sample.period)) {
          fail("one file has fractional counts, and the other's are too large for their unit");
        }
        sample.period *= kMillion;
      }
      thread.samples.push_back(sample);
    }
  }
}

}  // namespace

void match_fractions(Profile& one, Profile& other) {
  if (!one.holds_only_sums() || !other.holds_only_sums()) return;
  const EventId ours = event_of_counts(one);
  const EventId theirs = event_of_counts(other);
  if (!ours || !theirs || one.events[ours].sum == other.events[theirs].sum) return;
  count_in_millionths(one, ours);
  count_in_millionths(other, theirs);
}

}  // namespace sonde
