#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "base/hash_map.h"
#include "base/id.h"

namespace sonde {

using StringId = Id<struct StringTag>;

// Each distinct string once. Views into it stay valid as it grows.
class StringTable {
 public:
  StringTable() = default;
  StringTable(const StringTable& other) {
    for (const std::string& text : other.strings_) intern(text);
  }
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): moving a deque allocates.
  StringTable(StringTable&&) = default;
  StringTable& operator=(StringTable&&) = default;

  StringId intern(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    const StringId id(strings_.size());
    ids_.emplace(strings_.emplace_back(text), id);
    return id;
  }

  // Empty for no id.
  std::string_view operator[](StringId id) const {
    return id ? std::string_view(strings_[id.index()]) : std::string_view();
  }
  size_t size() const { return strings_.size(); }
  auto begin() const { return strings_.begin(); }
  auto end() const { return strings_.end(); }
  bool operator==(const StringTable& other) const { return strings_ == other.strings_; }

 private:
  std::deque<std::string> strings_;
  HashMap<std::string_view, StringId> ids_;
};

}  // namespace sonde
