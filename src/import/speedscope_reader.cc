#include "import/speedscope_reader.h"

#include <map>

#include "analysis/selection.h"
#include "base/text.h"
#include "import/code_builder.h"
#include "import/units.h"
#include "store/json_columns.h"

namespace sonde {
namespace {

class SpeedscopeReader {
 public:
  Profile read(JsonValue root) {
    profile_.coverage.lacks_pids = profile_.coverage.lacks_tids = true;
    for (const JsonValue& frame : root["shared"]["frames"].items()) add_frame(frame);
    const ProcessId process = profile_.processes.add({.name = "speedscope"});
    for (const JsonValue& json : root["profiles"].items()) {
      const std::string_view type = json["type"].text();
      if (type != "sampled" && type != "evented") {
        fail("it has a profile of the unknown type \"{}\"", printable(type));
      }
      Part& part =
          parts_.emplace_back(Part{json["name"].text_or(""), json["unit"].text_or("none")});
      part.has_counts = type == "sampled";
      part.has_counts ? add_samples(json, part) : add_events(json, part);
    }
    if (parts_.empty()) fail("it has no profiles");
    const bool has_fractions = std::ranges::any_of(parts_, [](const Part& part) {
      return sum_of_unit(part.unit) == SampledEvent::Sum::kSamples &&
             std::ranges::any_of(part.sums, [](const auto& entry) {
               return entry.second.weight != std::round(entry.second.weight);
             });
    });
    for (const Part& part : parts_) add_thread(part, process, has_fractions);
    return std::move(profile_);
  }

 private:
  struct StackSum {
    double weight = 0;
    uint32_t count = 0;
  };
  struct Part {
    std::string name;
    std::string unit;
    bool has_counts = false;
    std::map<StackId, StackSum> sums;
  };

  static SampledEvent::Sum sum_of_unit(std::string_view unit) {
    using enum SampledEvent::Sum;
    return ns_per_unit(unit) ? kTime : unit == "bytes" ? kBytes : kSamples;
  }

  void add_frame(JsonValue json) {
    const std::string name = json["name"].text_or("");
    const std::string file = json["file"].text_or("");
    const int64_t line = json["line"].is_number() ? json["line"].integer() : 0;
    frames_.push_back(
        code_.frame({name, file, static_cast<uint32_t>(std::clamp<int64_t>(line, 0, INT32_MAX)),
                     code_.module_of_source(file)}));
  }

  FrameId frame_at(int64_t index) const {
    return frames_[checked_index(index, frames_.size(), "frame")];
  }

  static void add_weight(Part& part, StackId stack, double weight) {
    if (weight < 0) {
      fail("the profile \"{}\" has a negative weight, or goes back in time", printable(part.name));
    }
    StackSum& sum = part.sums[stack];
    sum.weight += weight;
    ++sum.count;
  }

  void add_samples(JsonValue json, Part& part) {
    const std::vector<JsonValue> samples = json["samples"].items();
    JsonNumbers weights = json["weights"].numbers();
    check_length("weights", weights.size(), samples.size());
    std::optional<double> first_weight;
    for (const JsonValue& sample : samples) {
      StackId stack;
      for (const int64_t index : sample.integers()) stack = code_.call(stack, frame_at(index));
      const double weight = weights.next_number().value_or(0);
      // Writers that join equal samples give them different weights.
      if (!first_weight) first_weight = weight;
      part.has_counts &= weight == first_weight;
      add_weight(part, stack, weight);
    }
  }

  // Time outside all frames is no part of the total, in speedscope too.
  void add_events(JsonValue json, Part& part) {
    StackId stack;
    double last = 0;
    for (const JsonValue& event : json["events"].items()) {
      const double at = event["at"].number();
      if (stack && at != last) add_weight(part, stack, at - last);
      last = at;
      const FrameId frame = frame_at(event["frame"].integer());
      if (event["type"].text() == "O") {
        stack = code_.call(stack, frame);
      } else if (stack && profile_.stacks[stack].frame == frame) {
        stack = profile_.stacks[stack].caller;
      } else {
        fail("at {}, it closes \"{}\", which is not the innermost open frame", at,
             printable(profile_.name_of(profile_.frames[frame].function)));
      }
    }
    if (!stack) return;
    profile_.diagnostics.note(
        "Warning: some frames are never closed, and count only until the last event.");
  }

  void add_thread(const Part& part, ProcessId process, bool has_fractions) {
    using enum SampledEvent::Sum;
    SampledEvent::Sum sum = sum_of_unit(part.unit);
    if (sum == kSamples && has_fractions) sum = kMillionths;
    const std::string name = sum == kTime ? "time" : sum == kBytes ? "space" : "counts";
    const auto known = std::ranges::find(profile_.events, name, &SampledEvent::name);
    const EventId event =
        known != profile_.events.end()
            ? EventId(known - profile_.events.begin())
            : profile_.events.add({.name = name, .sum = sum, .has_counts = sum == kTime});
    profile_.events[event].has_counts &= part.has_counts;
    const auto scale =
        static_cast<double>(sum == kMillionths ? kMillion : ns_per_unit(part.unit).value_or(1));
    Thread thread{.process = process, .name = part.name, .is_main = profile_.threads.empty()};
    for (const auto& [stack, part_sum] : part.sums) {
      const double weight =
          std::min(part_sum.weight * scale, static_cast<double>(kLargestTotalWeight));
      if (std::llround(weight) == 0) continue;
      thread.samples.push_back({.period = static_cast<uint64_t>(std::llround(weight)),
                                .stack = stack,
                                .event = event,
                                .count = part_sum.count});
    }
    profile_.threads.add(std::move(thread));
  }

  Profile profile_ = make_imported_profile();
  CodeBuilder code_{profile_};
  std::vector<FrameId> frames_;
  std::vector<Part> parts_;
};

}  // namespace

bool is_speedscope_file(JsonValue root) {
  return root.is_object() && root["shared"].is_object() && root["shared"]["frames"] &&
         root["profiles"].is_array();
}

Profile read_speedscope(JsonValue root) { return SpeedscopeReader().read(root); }

}  // namespace sonde
