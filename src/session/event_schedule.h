#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace sonde {

// When `--save-when` saves. It waits a little, so that the file shows what followed too. Files
// hardly overlap however many events there are, and each event is still in one.
class EventSchedule {
 public:
  explicit EventSchedule(int64_t kept_ns) : kept_ns_(kept_ns) {}

  void on_event(int64_t now_ns) {
    constexpr int64_t kLongestAftermathNs = 5'000'000'000;
    if (due_ns_) return;
    due_ns_ = std::max(now_ns + std::min(kept_ns_ / 10, kLongestAftermathNs), quiet_until_ns_);
  }

  // True once for the events so far.
  bool takes_due(int64_t now_ns, bool is_last) {
    if (!due_ns_ || (now_ns < *due_ns_ && !is_last)) return false;
    due_ns_.reset();
    quiet_until_ns_ = now_ns + kept_ns_ * 3 / 4;
    return true;
  }

 private:
  int64_t kept_ns_;
  std::optional<int64_t> due_ns_;
  int64_t quiet_until_ns_ = 0;
};

}  // namespace sonde
