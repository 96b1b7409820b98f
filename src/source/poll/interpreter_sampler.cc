#include "source/poll/interpreter_sampler.h"

#include "base/error.h"
#include "source/poll/cpu_ledger.h"
#include "source/poll/tick_watch.h"

namespace sonde {

InterpreterSampler::InterpreterSampler(const OpenSampler& open_sampler, RuntimeTracker& runtimes,
                                       Diagnostics& diagnostics)
    : runtimes_(runtimes), diagnostics_(diagnostics), sampler_(open_sampler(*this)) {
  runtimes_.add_watcher([this](int32_t pid, const python::Interpreter& interpreter) {
    if (InterpreterAgents* agents = open_agents()) agents->on_interpreter(pid, interpreter);
  });
}

InterpreterAgents* InterpreterSampler::open_agents() {
  if (agents_) return agents_->get();
  agents_.emplace();
  try {
    agents_ = std::make_unique<InterpreterAgents>(attached_pids_, samples_kernel_, diagnostics_);
  } catch (const Error& error) {
    diagnostics_.note(fmt::format("CPU samples have no Python frames: {}.", error.what()));
  }
  return agents_->get();
}

// Any other program is spared the loading of the agent. Its interpreters get it when they run.
void InterpreterSampler::add_settings(const std::string& path, std::vector<std::string>& settings) {
  InterpreterAgents* agents = starts_interpreter(path) ? open_agents() : nullptr;
  if (agents) agents->add_settings(path, settings);
}

void InterpreterSampler::prepare_to_attach(const std::vector<int32_t>& pids) {
  attached_pids_ = pids;
  sampler_->prepare_to_attach(pids);
}

void InterpreterSampler::wait_and_deliver(int wake_fd, int timeout_ms) {
  constexpr int kLongestWaitForTicksMs = 16;  // the channel has room for more, even if deep
  if (!agents_ || !*agents_) return sampler_->wait_and_deliver(wake_fd, timeout_ms);
  sampler_->wait_and_deliver(wake_fd, std::min(timeout_ms, kLongestWaitForTicksMs));
  take_ticks();
  (*agents_)->look();
}

void InterpreterSampler::finish() {
  sampler_->finish();
  if (!agents_ || !*agents_) return;
  take_ticks();
  deliver_ticks_until(latest_event_ns_);
  exchange_->finish();
  if (has_ticked_ && interval_ns_ < kernel_tick_ns()) {
    diagnostics_.note(fmt::format("Python's stacks are taken at {} Hz, the kernel's tick rate.",
                                  kNsPerSecond / kernel_tick_ns()));
  }
  agents_->reset();
}

void InterpreterSampler::begin(const SourceInfo& info) {
  constexpr int64_t kLongestSilenceNs = 200 * kNsPerMs;
  interval_ns_ = info.events[0].interval_ns;
  exchange_.emplace(
      runtimes_, SampleExchange::Limits{kMostTicksPerSample * kernel_tick_ns() / interval_ns_ + 1,
                                        kLongestSilenceNs / interval_ns_ + 1});
  samples_kernel_ = info.kernel_sampled;
  runtimes_.begin(info);
}

void InterpreterSampler::on_event(const Event& event) {
  if (!agents_ || !*agents_) return runtimes_.on_event(event);
  if (event.time_ns > ticks_taken_ns_) take_ticks();
  deliver_ticks_until(event.time_ns);
  latest_event_ns_ = std::max(latest_event_ns_, event.time_ns);
  if (exchange_->holds_back(event)) return;
  (*agents_)->on_event(event);
  runtimes_.on_event(event);
}

void InterpreterSampler::take_ticks() {
  ticks_taken_ns_ = monotonic_now_ns();
  (*agents_)->drain([&](const AgentRecord& record) {
    ticks_.push_back({record.header, std::string(record.content)});
  });
}

void InterpreterSampler::deliver_ticks_until(int64_t time_ns) {
  for (; !ticks_.empty() && ticks_.front().header.time_ns <= time_ns; ticks_.pop_front()) {
    const RecordHeader& header = ticks_.front().header;
    if (!runtimes_.has_interpreter(header.pid)) continue;
    has_ticked_ = true;
    const AgentSample sample(ticks_.front().content);
    latest_event_ns_ = std::max(latest_event_ns_, header.time_ns);
    exchange_->on_tick({latest_event_ns_, header.pid, header.tid, kUnknownCpu, sample.event()},
                       sample.fields.covers_kernel_time);
  }
}

}  // namespace sonde
