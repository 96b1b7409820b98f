#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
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
  std::string_view key;   // in files and in JSON output; never changes
  std::string_view noun;  // what is counted
  std::string_view fate;  // follows the count and the noun in a report
};

inline constexpr std::array kDamageKinds = {
    DamageKind{Damage::kLostRecords, "lost_records", "record",
               "lost: the kernel's buffer overflowed. In sonde record, lower --rate or "
               "--stack-size."},
    DamageKind{Damage::kDroppedSamples, "dropped_samples", "sample",
               "dropped: sonde could not keep up. Lower --rate or --stack-size."},
    DamageKind{Damage::kShortenedStacks, "shortened_stacks", "stack",
               "shortened: sonde fell behind. Lower --rate or --stack-size."},
    DamageKind{Damage::kThrottles, "throttles", "pause",
               "in sampling: the kernel throttled it, so times are low. Lower --rate."},
    DamageKind{Damage::kLateRecords, "late_records", "record", "arrived out of time order."},
    DamageKind{Damage::kBadRecords, "bad_records", "record", "skipped as malformed."},
    DamageKind{Damage::kBadLines, "bad_lines", "bad line",
               "skipped in perf maps, marker files, .sym files or traces."},
    DamageKind{Damage::kUncountedGaps, "uncounted_gaps", "gap", "of an unknown number of events."},
    DamageKind{Damage::kSkippedSamples, "skipped_samples", "sample",
               "not taken, because the kernel's timer ran late."},
};

// What a recording missed, in a way that makes its figures too low.
enum class BlindSpot : uint8_t {
  kNone,
  kProgram,      // the stacks or the heap of one program
  kPart,         // some of what is added up over stacks
  kAccesses,     // some reads and writes of heap blocks
  kUnfinished,   // all that came after the last segment was saved
  kTimeLimit,    // all that the program would have done after it
  kLeftRunning,  // what the program's children did after its end
};

struct Note {
  std::string text;  // whole sentences, for the user
  BlindSpot blind_spot = BlindSpot::kNone;
  std::string program;  // for kProgram, without its directory

  bool operator==(const Note&) const = default;
};

// What was cut, lost or not recorded. It is saved with the profile and shown with every report.
class Diagnostics {
 public:
  void count(Damage damage, uint64_t amount = 1) { counts_[static_cast<size_t>(damage)] += amount; }
  uint64_t operator[](Damage damage) const { return counts_[static_cast<size_t>(damage)]; }
  uint64_t& operator[](Damage damage) { return counts_[static_cast<size_t>(damage)]; }
  uint64_t lost() const { return (*this)[Damage::kLostRecords] + (*this)[Damage::kDroppedSamples]; }

  // Repeats are ignored.
  void note(std::string text, BlindSpot blind_spot = BlindSpot::kNone,
            std::string_view program = {});
  const std::vector<Note>& notes() const { return notes_; }
  std::vector<Note> take_notes() { return std::exchange(notes_, {}); }

  void add(const Diagnostics& other);

  bool operator==(const Diagnostics&) const = default;

 private:
  std::array<uint64_t, kDamageKinds.size()> counts_{};
  std::vector<Note> notes_;
};

}  // namespace sonde
