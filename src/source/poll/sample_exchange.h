#pragma once

#include "base/hash_map.h"
#include "event/event.h"

namespace sonde {

// Puts the agent's samples, its *ticks*, in the place of a thread's samples from perf events. Those
// are held back from its first tick on, and each later tick has the weight of all since the one
// before. So the thread's total stays what perf events measured.
class SampleExchange {
 public:
  // Both count samples in user space.
  struct Limits {
    int64_t of_one_tick = 0;   // any more get no stack, as when ticks were dropped
    int64_t without_tick = 0;  // a thread that has more has lost its timer
  };

  SampleExchange(EventSink& sink, Limits limits) : sink_(sink), limits_(limits) {}

  // For each event of the other sampler, before it is passed on. True if it is not to be.
  bool holds_back(const Event& event);
  // `event` has a SampleEvent. Only a timer of all CPU time stands for samples in the kernel.
  void on_tick(Event event, bool covers_kernel_time);
  void finish();

 private:
  struct Held {
    int32_t pid = 0;
    int32_t cpu = kUnknownCpu;
    int64_t latest_ns = 0;
    uint64_t period = 0;
    uint32_t count = 0;
    int64_t user_count = 0;
    bool covers_kernel_time = false;
  };

  void send_without_stack(int32_t tid, const Held& held);
  void let_go_of(int32_t tid);

  EventSink& sink_;
  const Limits limits_;
  HashMap<int32_t, Held> threads_;
};

}  // namespace sonde
