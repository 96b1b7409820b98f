#pragma once

#include <cstdint>

namespace sonde {

// A thread of brief bursts can run for so many ticks' time between those that happen to hit it.
constexpr int64_t kMostTicksPerSample = 8;

// Divides one thread's CPU time among its samples. What no sample can stand for is kept apart, so
// that the total is the kernel's and no stack gets time that it did not use.
class CpuLedger {
 public:
  struct Remainder {
    int64_t kernel_ns = 0;
    int64_t other_ns = 0;
  };

  // The thread's clock and its time in the kernel so far. Neither is to be counted.
  CpuLedger(int64_t interval_ns, int64_t cpu_ns, int64_t system_ns)
      : interval_ns_(interval_ns), charged_ns_(cpu_ns), system_ns_(system_ns) {}

  void on_timer_start(int64_t cpu_ns, bool covers_kernel_time);
  // The time that a sample at `cpu_ns` stands for. A tick in a system call is held until its end.
  int64_t weigh_sample(int64_t cpu_ns, bool covers_kernel_time, bool is_after_system_call);
  // What is certain to get no sample, once it is worth an entry. At the end, that is all the rest.
  Remainder take_remainder(int64_t cpu_ns, int64_t system_ns, bool is_end);

 private:
  int64_t longest_gap_ns() const { return kMostTicksPerSample * interval_ns_; }
  void skip_until(int64_t cpu_ns);

  int64_t interval_ns_;
  int64_t charged_ns_;  // the thread's clock is dealt with up to here
  int64_t system_ns_;   // and its time in the kernel
  int64_t skipped_ns_ = 0;
  bool covers_kernel_time_ = false;
};

}  // namespace sonde
