#include "analysis/wait_kinds.h"

#include <fmt/format.h>

namespace sonde {

std::string_view wait_kind_name(WaitKind kind) {
  constexpr std::array kNames = {"other", "lock",  "disk",       "network or pipe",
                                 "sleep", "child", "page fault", "for a CPU",
                                 "idle",  "join",  "poll",       "idle"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view wait_kind_key(WaitKind kind) {
  constexpr std::array kKeys = {"other",      "lock", "disk", "network", "sleep",   "child",
                                "page_fault", "cpu",  "idle", "join",    "network", "idle"};
  return kKeys[static_cast<size_t>(kind)];
}

std::vector<std::string> wait_kind_keys() {
  std::vector<std::string> keys;
  while (keys.size() < static_cast<size_t>(WaitKind::kPoll)) {
    keys.emplace_back(wait_kind_key(static_cast<WaitKind>(keys.size())));
  }
  return keys;
}

std::string wait_label(WaitKind kind) { return fmt::format("[waiting: {}]", wait_kind_name(kind)); }

}  // namespace sonde
