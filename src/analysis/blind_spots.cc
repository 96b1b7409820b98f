#include "analysis/blind_spots.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/note_phrases.h"
#include "base/text.h"

namespace sonde {
namespace {

struct BlindSpot {
  enum class Reach : uint8_t {
    kAccesses,
    kStacks,     // whatever is added up over them, but not the kernel's accounts
    kRecording,  // every figure
    kLater,      // the same, but the user may well have meant to stop there
  };

  std::string_view words;
  Reach reach;
  bool names_program = false;
};

constexpr std::array kBlindSpots = std::to_array<BlindSpot>({
    {phrase::kNotCounted, BlindSpot::Reach::kStacks, true},
    {phrase::kNotSampled, BlindSpot::Reach::kStacks, true},
    {phrase::kGoProgram, BlindSpot::Reach::kStacks, true},
    {phrase::kOwnAllocator, BlindSpot::Reach::kStacks, true},
    {phrase::kCountingStopped, BlindSpot::Reach::kStacks},
    {phrase::kDhatFile, BlindSpot::Reach::kStacks},
    {phrase::kRequestsNotCounted, BlindSpot::Reach::kStacks},
    {phrase::kHiddenByKernel, BlindSpot::Reach::kStacks},
    {phrase::kAccessesNotCounted, BlindSpot::Reach::kAccesses},
    {phrase::kUnfinished, BlindSpot::Reach::kRecording},
    {phrase::kTimeWasUp, BlindSpot::Reach::kLater},
    {phrase::kLeftRunning, BlindSpot::Reach::kLater},
});

const BlindSpot* blind_spot_in(std::string_view note) {
  const auto found = std::ranges::find_if(
      kBlindSpots, [&](const BlindSpot& spot) { return contains(note, spot.words); });
  return found == kBlindSpots.end() ? nullptr : &*found;
}

// Equal for the same trouble in two builds, which are in different directories.
std::pair<const BlindSpot*, std::string_view> identity_of_note(std::string_view note) {
  const BlindSpot* spot = blind_spot_in(note);
  if (!spot || !spot->names_program) return {spot, {}};
  if (note.starts_with(spot->words)) note.remove_prefix(spot->words.size());
  const size_t end = std::min({note.find(" is "), note.find(" has "), note.find(". It ")});
  return {spot, base_name(note.substr(0, end))};
}

bool is_of_accesses(const Limit& limit) {
  return limit.metric == "reads" || limit.metric == "writes";
}

bool is_from_accounts(const Sides& sides, const Limit& limit) {
  return limit.metric == kElapsedMetric || limit.metric == kPeakRssMetric ||
         (limit.metric == "cpu" && limit.function.empty() && sides[0].has_cpu_account() &&
          sides[1].has_cpu_account());
}

std::string find_new_note(const Sides& sides, const Limit& limit) {
  using enum BlindSpot::Reach;
  std::multiset<std::pair<const BlindSpot*, std::string_view>> known;
  if (!is_alone(sides)) {
    for (const std::string& note : sides[0].profile().diagnostics.notes()) {
      known.insert(identity_of_note(note));
    }
  }
  for (const std::string& note : sides[1].profile().diagnostics.notes()) {
    const auto identity = identity_of_note(note);
    if (!identity.first || known.extract(identity)) continue;
    const BlindSpot::Reach reach = identity.first->reach;
    if (reach == kRecording || (reach == kLater && !is_alone(sides)) ||
        (reach == kStacks && !is_from_accounts(sides, limit)) ||
        (reach == kAccesses && is_of_accesses(limit))) {
      return note;
    }
  }
  return "";
}

std::string find_newly_uninstrumented(const Profile& before, const Profile& after) {
  for (const std::string& path : after.heap->uninstrumented) {
    const auto is_same = [&](const std::string& other) {
      return base_name(other) == base_name(path);
    };
    if (std::ranges::none_of(before.heap->uninstrumented, is_same)) {
      return fmt::format("The accesses of {} were not counted.", path);
    }
  }
  return "";
}

// By more than chance gives.
bool is_larger_part(const Sides& sides, std::array<double, 2> parts, std::array<double, 2> wholes,
                    double margin) {
  constexpr double kLeastCount = 10;
  const double before = is_alone(sides) ? 0 : parts[0] / std::max(wholes[0], 1.0);
  return parts[1] >= kLeastCount && parts[1] / std::max(wholes[1], 1.0) > before + margin;
}

std::string find_new_damage(const Sides& sides, const Limit& limit) {
  std::array<double, 2> lost{};
  std::array<double, 2> truncated{};
  std::array<double, 2> samples{};
  for (size_t side = 0; side < 2; ++side) {
    const Profile& profile = sides[side].profile();
    const Selection all = select_samples(profile, find_weight(profile, ""));
    lost[side] = static_cast<double>(profile.diagnostics.lost());
    truncated[side] = static_cast<double>(all.truncated_count);
    samples[side] = static_cast<double>(all.sample_count);
  }
  if (is_larger_part(sides, lost, {lost[0] + samples[0], lost[1] + samples[1]}, 0.01)) {
    return fmt::format("It lost {:.0f} records, and kept {:.0f} samples.", lost[1], samples[1]);
  }
  const bool needs_callers = !limit.function.empty() || sides[1].is_under_functions();
  if (needs_callers && is_larger_part(sides, truncated, samples, 0.1)) {
    return fmt::format("{:.0f}% of its stacks are truncated, and may lack the function.",
                       100 * truncated[1] / std::max(samples[1], 1.0));
  }
  return "";
}

// Polling does not sample the kernel, and yet misses none of its time.
bool has_only_user_time(const Recording& recording) {
  return recording.kernel_sampled == false && recording.sampler != kPollingSampler;
}

bool is_newly_without_kernel(const Sides& sides, const Limit& limit) {
  const Recording& before = sides[0].profile().recording;
  const bool is_made_up_for = limit.metric == "wall" && limit.function.empty() &&
                              sides[0].has_cpu_account() && sides[1].has_cpu_account();
  return limit.metric != "wait" && !is_made_up_for && before.kernel_sampled.has_value() &&
         !has_only_user_time(before) && has_only_user_time(sides[1].profile().recording);
}

// As a sentence; empty if there is none.
std::string find_new_blind_spot(const Sides& sides, const Limit& limit) {
  const Profile& before = sides[0].profile();
  const Profile& after = sides[1].profile();
  if (std::string note = find_new_note(sides, limit); !note.empty()) return note;
  if (const size_t count = std::max<size_t>(after.origins.size(), 1);
      limit.needs_baseline() && count < before.origins.size()) {
    return fmt::format("It is made of fewer recordings: {}, and not {}.", count,
                       before.origins.size());
  }
  if (sides[1].is_empty()) return "It has none of the functions that --under names.";
  for (const std::string& name : sides[1].absent_functions()) {
    if (std::ranges::count(sides[0].absent_functions(), name) != 0) continue;
    return fmt::format("It lacks \"{}\", which --under names.", name);
  }
  if (is_from_accounts(sides, limit)) return "";
  if (is_newly_without_kernel(sides, limit)) return "It was recorded in user space only.";
  if (is_of_accesses(limit) && before.heap && after.heap) {
    if (std::string note = find_newly_uninstrumented(before, after); !note.empty()) return note;
  }
  return find_new_damage(sides, limit);
}

}  // namespace

std::vector<std::string> notes_of_blind_spots(const Profile& profile) {
  std::vector<std::string> notes;
  std::set<std::pair<const BlindSpot*, std::string_view>> seen;
  for (const std::string& note : profile.diagnostics.notes()) {
    const auto identity = identity_of_note(note);
    if (identity.first && seen.insert(identity).second) notes.push_back(note);
  }
  return notes;
}

void refuse_new_blind_spots(const Sides& sides, const std::vector<Verdict>& verdicts) {
  for (const Verdict& verdict : verdicts) {
    const std::string reason = find_new_blind_spot(sides, verdict.limit);
    if (reason.empty()) continue;
    fail("cannot check the limit on {}: {} counted {}. {} --ignore-uncounted checks it anyway",
         verdict.limit.metric, sides[1].file(),
         is_alone(sides) ? "only a part" : "less than " + sides[0].file(), reason);
  }
}

}  // namespace sonde
