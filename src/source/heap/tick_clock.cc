#include "source/heap/tick_clock.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace sonde {
namespace {

#ifdef __x86_64__
bool can_count_cycles() {
  constexpr unsigned kHasRdtscp = 1U << 27;
  unsigned unused = 0;
  unsigned features = 0;
  const auto source = read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  return source && trim(*source) == "tsc" &&
         __get_cpuid(0x80000001, &unused, &unused, &unused, &features) && (features & kHasRdtscp);
}

int64_t read_cycles() {
  unsigned cpu = 0;
  const auto cycles = static_cast<int64_t>(__builtin_ia32_rdtscp(&cpu));
  __builtin_ia32_lfence();  // lanes are read only afterwards
  return cycles;
}
#else
bool can_count_cycles() { return false; }
int64_t read_cycles() { return 0; }
#endif

}  // namespace

TickClock::TickClock() : counts_cycles_(can_count_cycles()), first_(read()), latest_(first_) {}

TickClock::Reading TickClock::read() const {
  constexpr int64_t kLongestReadingNs = 2 * kNsPerUs;
  for (int tries = 0;; ++tries) {
    const int64_t before_ns = monotonic_now_ns();
    if (!counts_cycles_) return {before_ns, before_ns};
    const int64_t ticks = read_cycles();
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
