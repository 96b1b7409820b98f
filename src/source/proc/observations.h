#pragma once

#include <deque>
#include <vector>

#include "event/event.h"

namespace sonde {

// What was read from /proc just now. It waits here until the kernel's records, which come later,
// have caught up with it.
class Observations {
 public:
  // A BlockedEvent is pointed at the other three when it is delivered, and a TargetEvent at `text`.
  void add(const Event& event, const Registers& registers = {}, std::vector<uint8_t> stack = {},
           std::string text = {}) {
    waiting_.push_back({event, registers, std::move(stack), std::move(text)});
  }

  void deliver_until(int64_t time_ns, EventSink& sink) {
    for (; !waiting_.empty() && waiting_.front().event.time_ns <= time_ns; waiting_.pop_front()) {
      Observation& next = waiting_.front();
      if (auto* blocked = std::get_if<BlockedEvent>(&next.event.body)) {
        blocked->stack.user_registers = &next.registers;
        blocked->stack.user_stack = next.stack;
        blocked->stack.runtime_frames = next.text;
      } else if (auto* target = std::get_if<TargetEvent>(&next.event.body)) {
        target->name = next.text;
      }
      sink.on_event(next.event);
    }
  }

 private:
  struct Observation {
    Event event;
    Registers registers;
    std::vector<uint8_t> stack;
    std::string text;
  };
  std::deque<Observation> waiting_;
};

}  // namespace sonde
