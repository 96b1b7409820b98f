#include "source/poll/sample_exchange.h"

#include <utility>

namespace sonde {

bool SampleExchange::holds_back(const Event& event) {
  const auto entry = threads_.find(event.tid);
  if (entry == threads_.end()) return false;
  Held& held = entry->second;
  const auto* sample = std::get_if<SampleEvent>(&event.body);
  const auto* name = std::get_if<NameEvent>(&event.body);
  if ((name && name->by_exec) || std::holds_alternative<ExitEvent>(event.body) ||
      held.user_count > limits_.without_tick) {
    let_go_of(event.tid);
    return false;
  }
  if (!sample || !sample->is_kept || sample->event_index != 0) return false;
  const bool is_in_kernel = !sample->kernel_chain.empty();
  // A sample has 32 bits for its time.
  if ((is_in_kernel && !held.covers_kernel_time) || held.period + sample->period > UINT32_MAX) {
    return false;
  }
  held.cpu = event.cpu;
  held.latest_ns = event.time_ns;
  held.period += sample->period;
  ++held.count;
  held.user_count += is_in_kernel ? 0 : 1;
  return true;
}

void SampleExchange::on_tick(Event event, bool covers_kernel_time) {
  Held held = std::exchange(threads_[event.tid],
                            {.pid = event.pid, .covers_kernel_time = covers_kernel_time});
  if (held.count == 0) return;
  if (held.user_count > limits_.of_one_tick) {
    Held excess = held;
    excess.count = held.user_count - limits_.of_one_tick;
    excess.period = held.period * excess.count / held.count;
    excess.latest_ns = event.time_ns;
    send_without_stack(event.tid, excess);
    held.count -= excess.count;
    held.period -= excess.period;
  }
  auto& sample = std::get<SampleEvent>(event.body);
  sample.period = held.period;
  sample.count = held.count;
  event.cpu = held.cpu;
  sink_.on_event(event);
}

void SampleExchange::let_go_of(int32_t tid) {
  send_without_stack(tid, threads_.extract(tid).mapped());
}

void SampleExchange::send_without_stack(int32_t tid, const Held& held) {
  if (held.count == 0) return;
  sink_.on_event(
      {held.latest_ns, held.pid, tid, held.cpu,
       SampleEvent{.period = held.period, .count = held.count, .stackless = Stackless::kUnseen}});
}

void SampleExchange::finish() {
  while (!threads_.empty()) let_go_of(threads_.begin()->first);
}

}  // namespace sonde
