#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "event/running_source.h"
#include "runtimes/runtime_tracker.h"
#include "source/poll/interpreter_agents.h"
#include "source/poll/sample_exchange.h"

namespace sonde {

// Adds the frames of interpreters to a sampler that uses perf events.
//
// Those frames are on the heap, and change within microseconds, so only a signal handler can take
// them at the moment of the native ones. The sampling agent does that at each tick of the kernel.
// Everything else still comes from the other sampler, and so does the CPU time.
class InterpreterSampler final : public Sampler, private EventSink {
 public:
  using OpenSampler = std::function<std::unique_ptr<Sampler>(EventSink&)>;

  InterpreterSampler(const OpenSampler& open_sampler, RuntimeTracker& runtimes,
                     Diagnostics& diagnostics);

  void add_settings(const std::string& path, std::vector<std::string>& settings) override;
  void follow_from_exec(int32_t pid) override { sampler_->follow_from_exec(pid); }
  void prepare_to_attach(const std::vector<int32_t>& pids) override;
  void start_attached(const std::vector<int32_t>& pids) override { sampler_->start_attached(pids); }
  void wait_and_deliver(int wake_fd, int timeout_ms) override;
  void finish() override;

 private:
  struct Tick {
    RecordHeader header;
    std::string content;
  };

  void begin(const SourceInfo& info) override;
  void on_event(const Event& event) override;

  // Null, with a note, if there can be none. Most recordings never ask.
  InterpreterAgents* open_agents();
  void take_ticks();
  void deliver_ticks_until(int64_t time_ns);

  RuntimeTracker& runtimes_;
  Diagnostics& diagnostics_;
  std::optional<SampleExchange> exchange_;  // from `begin` on
  int64_t interval_ns_ = 0;
  bool samples_kernel_ = false;
  bool has_ticked_ = false;
  std::vector<int32_t> attached_pids_;
  std::optional<std::unique_ptr<InterpreterAgents>> agents_;  // once they were asked for
  std::deque<Tick> ticks_;
  int64_t ticks_taken_ns_ = 0;
  int64_t latest_event_ns_ = 0;
  std::unique_ptr<Sampler> sampler_;  // last, since it sends events as it is made
};

}  // namespace sonde
