#pragma once

#include <functional>

#include "analysis/weight.h"
#include "base/json_writer.h"

// What the JSON reports share.

namespace sonde {

// Each is written as null if it has no value.
template <class Value>
std::optional<Value> only_if(bool is_known, Value value) {
  return is_known ? std::optional(std::move(value)) : std::nullopt;
}
inline std::optional<std::string_view> unless_empty(std::string_view text) {
  return only_if(!text.empty(), text);
}

// The keys "damage" and "notes".
inline void write_diagnostics(const Diagnostics& diagnostics, bool has_counts, JsonWriter& json) {
  json.key("damage").object([&] {
    for (const DamageKind& kind : kDamageKinds) {
      json.field(kind.key, only_if(has_counts, diagnostics[kind.damage]));
    }
  });
  json.key("notes").values(diagnostics.notes(), std::mem_fn(&Note::text));
}

// An event is added up in its own unit, which for a clock is nanoseconds.
inline std::string_view json_unit_of(const Profile& profile, const Weight& weight) {
  const bool is_clock =
      weight.event && profile.events[weight.event].cpu_time == SampledEvent::CpuTime::kPeriod;
  return is_clock ? "ns" : output_unit_name(weight.unit());
}

}  // namespace sonde
