#pragma once

#include "base/hash_map.h"
#include "event/event.h"

namespace sonde {

// Puts the agent's samples, its *ticks*, in the place of a thread's samples from perf events. Those
// are held back from its first tick on, and each later tick has the weight of all since the one
// before. So the thread's total stays what perf events measured.
class SampleExchange {
 public:
  // A thread that has more samples in user space than that without a tick has lost its timer.
  SampleExchange(EventSink& sink, int64_t most_user_samples)
      : sink_(sink), most_user_samples_(most_user_samples) {}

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

  // What it has held gets no stack.
  void let_go_of(int32_t tid);

  EventSink& sink_;
  const int64_t most_user_samples_;
  HashMap<int32_t, Held> threads_;
};

}  // namespace sonde
