#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sonde {

// Damage that a recording survives. Every kind is listed here, once.
enum class Damage : uint8_t {
  kLostRecords,
  kDroppedSamples,
  kShortenedStacks,
  kThrottles,
  kLateRecords,
  kBadRecords,
  kBadLines,
  kUncountedGaps,
  kSkippedSamples,
};

struct DamageKind {
  Damage damage;
  std::string_view key;          // in files and in JSON output; never changes
  std::string_view explanation;  // follows the count in a report
};

inline constexpr std::array kDamageKinds = {
    DamageKind{Damage::kLostRecords, "lost_records",
               "records lost: the kernel's buffer overflowed. In sonde record, lower --rate or "
               "--stack-size."},
    DamageKind{Damage::kDroppedSamples, "dropped_samples",
               "samples dropped: sonde could not keep up. Lower --rate."},
    DamageKind{Damage::kShortenedStacks, "shortened_stacks",
               "stacks shortened: sonde fell behind. Lower --rate."},
    DamageKind{Damage::kThrottles, "throttles",
               "pauses in sampling: the kernel throttled it, so times are low. Lower --rate."},
    DamageKind{Damage::kLateRecords, "late_records", "records arrived out of time order."},
    DamageKind{Damage::kBadRecords, "bad_records", "records were malformed and skipped."},
    DamageKind{Damage::kBadLines, "bad_lines",
               "bad lines were skipped in perf maps, marker files, .sym files or traces."},
    DamageKind{Damage::kUncountedGaps, "uncounted_gaps",
               "gaps, each of an unknown number of events."},
    DamageKind{Damage::kSkippedSamples, "skipped_samples",
               "samples were not taken, because the kernel's timer ran late."},
};

// What was cut, lost or not recorded. It is saved with the profile and shown with every report.
class Diagnostics {
 public:
  void count(Damage damage, uint64_t amount = 1) { counts_[static_cast<size_t>(damage)] += amount; }
  uint64_t operator[](Damage damage) const { return counts_[static_cast<size_t>(damage)]; }
  uint64_t lost() const { return (*this)[Damage::kLostRecords] + (*this)[Damage::kDroppedSamples]; }

  // A whole sentence for the user. Repeats are ignored.
  void note(std::string sentence);
  const std::vector<std::string>& notes() const { return notes_; }

  void add(const Diagnostics& other);

  bool operator==(const Diagnostics&) const = default;

 private:
  std::array<uint64_t, kDamageKinds.size()> counts_{};
  std::vector<std::string> notes_;
};

}  // namespace sonde
