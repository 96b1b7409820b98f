#include "source/heap/tick_clock.h"

#include "agent/processor.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

bool can_count_cycles() {
  const auto source = read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  return source && trim(*source) == agent::kCycleClockSource && agent::can_read_cycles_in_order();
}

}  // namespace

TickClock::TickClock() : counts_cycles_(can_count_cycles()), first_(read()), latest_(first_) {}

TickClock::Reading TickClock::read() const {
  constexpr int64_t kLongestReadingNs = 2 * kNsPerUs;
  for (int tries = 0;; ++tries) {
    const int64_t before_ns = monotonic_now_ns();
    if (!counts_cycles_) return {before_ns, before_ns};
    const int64_t ticks = agent::read_cycles_in_order();
    agent::finish_instructions();  // lanes are read only afterwards
    const int64_t after_ns = monotonic_now_ns();
    if (after_ns - before_ns < kLongestReadingNs || tries == 3) {
      return {ticks, before_ns + (after_ns - before_ns) / 2};
    }
  }
}

int64_t TickClock::catch_up() {
  latest_ = read();
  if (latest_.ticks > first_.ticks) {
    ns_per_tick_ = static_cast<double>(latest_.ns - first_.ns) /
                   static_cast<double>(latest_.ticks - first_.ticks);
  }
  return latest_.ticks;
}

}  // namespace sonde
