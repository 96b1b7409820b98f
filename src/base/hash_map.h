#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string_view>

namespace sonde {

// Iteration order changes from run to run: it must never reach an output.
template <class Key, class Value>
using HashMap = absl::flat_hash_map<Key, Value>;
template <class Key>
using HashSet = absl::flat_hash_set<Key>;

}  // namespace sonde
