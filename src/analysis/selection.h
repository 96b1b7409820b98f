#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/profile.h"

namespace sonde {

// What to add up.
struct Weight {
  enum class Kind : uint8_t { kCpu, kWait, kWall, kSamples, kEvent, kRss };
  Kind kind = Kind::kCpu;
  EventId event;  // for kEvent
  std::string name;

  bool is_time() const { return has_cpu() || has_waits(); }
  bool has_cpu() const { return kind == Kind::kCpu || kind == Kind::kWall; }
  bool has_waits() const { return kind == Kind::kWait || kind == Kind::kWall; }
};

bool is_weight_name(std::string_view name);
// An empty name gives the profile's natural weight. Throws if the profile did not record it.
Weight find_weight(const Profile& profile, std::string_view name);

// Which samples to look at. Tasks are given by id, or by part of their name.
struct Filter {
  std::vector<std::string> threads;
  std::vector<std::string> processes;
  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;

  bool is_empty() const { return threads.empty() && processes.empty() && !from_ns && !to_ns; }
};

// Throws if the filter names a task that is not there.
std::vector<ThreadId> choose_threads(const Profile& profile, const Filter& filter);

struct Amount {
  int64_t weight = 0;   // nanoseconds, if the weight is a time
  int64_t samples = 0;  // or waits

  Amount& operator+=(const Amount& other) {
    weight += other.weight;
    samples += other.samples;
    return *this;
  }
};

struct WeightedStack {
  StackId stack;  // none for a sample without one
  Amount amount;
};

// The samples that pass a filter, added up by thread and stack.
struct Selection {
  struct ThreadPart {
    ThreadId thread;
    Amount total;
    std::vector<WeightedStack> stacks;
  };

  Weight weight;
  Amount total;
  std::vector<ThreadPart> threads;  // those with any samples of the weight, heaviest first
  // These count the samples of every event.
  int64_t sample_count = 0;
  int64_t truncated_count = 0;
  Table<EventId, int64_t> counts_by_event;
  bool is_filtered = false;
  // Parts of the time waited.
  int64_t estimated_wait_ns = 0;
  int64_t stackless_wait_ns = 0;

  template <class Visit>
  void for_each_stack(Visit visit) const {
    for (const ThreadPart& part : threads) {
      for (const WeightedStack& entry : part.stacks) visit(entry.stack, entry.amount);
    }
  }
};

// Throws if the filter names a task that is not there.
Selection select_samples(const Profile& profile, Weight weight, const Filter& filter = {});

}  // namespace sonde
