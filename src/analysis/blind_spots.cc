#include "analysis/blind_spots.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

bool is_of_accesses(const Limit& limit) {
  return limit.metric == "reads" || limit.metric == "writes";
}

bool is_from_accounts(const Sides& sides, const Limit& limit) {
  return limit.metric == kElapsedMetric || limit.metric == kPeakRssMetric ||
         (limit.metric == "cpu" && limit.function.empty() && have_cpu_accounts(sides));
}

bool bears_on(BlindSpot spot, const Sides& sides, const Limit& limit) {
  switch (spot) {
    case BlindSpot::kProgram:
    case BlindSpot::kPart: return !is_from_accounts(sides, limit);
    case BlindSpot::kAccesses: return is_of_accesses(limit);
    case BlindSpot::kUnfinished: return true;
    // Without a BEFORE, the user may well have meant to stop the recording there.
    case BlindSpot::kTimeLimit:
    case BlindSpot::kLeftRunning: return !is_alone(sides);
    case BlindSpot::kNone: break;
  }
  return false;
}

std::string find_new_note(const Sides& sides, const Limit& limit) {
  std::multiset<std::pair<BlindSpot, std::string>> known;
  if (!is_alone(sides)) {
    for (const Note& note : sides[0].profile().diagnostics.notes()) {
      known.emplace(note.blind_spot, note.program);
    }
  }
  for (const Note& note : sides[1].profile().diagnostics.notes()) {
    const bool is_known = !known.extract({note.blind_spot, note.program}).empty();
    if (!is_known && bears_on(note.blind_spot, sides, limit)) return note.text;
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

// In AFTER, by over `margin`.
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

bool is_newly_without_kernel(const Sides& sides, const Limit& limit) {
  const Profile& before = sides[0].profile();
  const bool is_made_up_for =
      limit.metric == "wall" && limit.function.empty() && have_cpu_accounts(sides);
  return limit.metric != "wait" && !is_made_up_for && before.recording.kernel_sampled.has_value() &&
         !before.has_only_user_time() && sides[1].profile().has_only_user_time();
}

// A sentence, or empty for no blind spot.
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
  std::set<std::pair<BlindSpot, std::string>> seen;
  for (const auto& [text, spot, program] : profile.diagnostics.notes()) {
    if (spot != BlindSpot::kNone && seen.emplace(spot, program).second) notes.push_back(text);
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
