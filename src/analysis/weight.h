#pragma once

#include <string>
#include <vector>

#include "model/profile.h"

namespace sonde {

enum class HeapFigure : uint8_t {
  kBytes,
  kBlocks,
  kPeak,
  kLeaked,
  kMapped,  // at its peak
  kReads,
  kWrites,
  kAccessed
};

enum class Unit : uint8_t { kCount, kBytes, kNanoseconds, kMillionths };

// What to add up.
struct Weight {
  // kTime is a time of which another tool's file does not tell the kind.
  enum class Kind : uint8_t { kCpu, kWait, kWall, kSamples, kEvent, kRss, kHeap, kTime };
  Kind kind = Kind::kCpu;
  EventId event;  // for kEvent, and for a sum
  std::string name;
  HeapFigure figure = HeapFigure::kBytes;  // for kHeap
  Unit unit_unless_time = Unit::kCount;
  bool is_sum = false;     // in a profile that holds only those
  bool has_counts = true;  // of the samples, waits or blocks that make it up
  bool is_clock = false;   // an event that counts nanoseconds

  Unit unit() const { return is_time() ? Unit::kNanoseconds : unit_unless_time; }
  bool is_time() const { return has_cpu() || has_waits() || kind == Kind::kTime; }
  bool has_cpu() const { return kind == Kind::kCpu || kind == Kind::kWall; }
  bool has_waits() const { return kind == Kind::kWait || kind == Kind::kWall; }
};

// For programs to read: times are in microseconds, and millionths are a decimal fraction.
std::string in_output_unit(const Weight& weight, int64_t value);
std::string_view output_unit_name(Unit unit);
int64_t steps_per_output_unit(Unit unit);

// Such a profile has no threads and no times, and nothing says what its counts are of.
bool is_folded(const Profile& profile);
// Profiles can be added up or compared only if this is equal.
std::string describe_kind(const Profile& profile);
bool is_weight_name(std::string_view name);
bool has_cpu_samples(const Profile& profile);
bool has_access_counts(const Profile& profile);
// Whether a heap profile has the figure, and whether it has that figure's blocks.
bool has_heap_figure(const Profile& profile, HeapFigure figure);
bool has_blocks_of(const HeapRecording& heap, HeapFigure figure);
// The natural one is first.
std::vector<Weight> available_weights(const Profile& profile);
// An empty name gives the profile's natural weight. Throws if the profile did not record it.
Weight find_weight(const Profile& profile, std::string_view name);

}  // namespace sonde
