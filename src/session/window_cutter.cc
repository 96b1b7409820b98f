#include "session/window_cutter.h"

#include <malloc.h>

#include "base/clock.h"

namespace sonde {

struct WindowCutter::Window {
  explicit Window(size_t span_count) : span_budget(span_count) {}

  SpanBudget span_budget;
  Profile profile;
  std::optional<Ingestor> ingestor;
  CodeFiles files;
  int64_t sampled_clock_ns = 0;
  bool is_last = false;
};

WindowCutter::WindowCutter(Profile& session, IngestOptions options, const FileFinder& finder,
                           Plan plan)
    : session_(session), options_(std::move(options)), finder_(finder), plan_(std::move(plan)) {}

WindowCutter::~WindowCutter() { stop_worker(); }

std::unique_ptr<WindowCutter::Window> WindowCutter::open_window() {
  // The date follows a clock that was set, but not the jitter of reading two clocks.
  constexpr int64_t kSmallestStepNs = 100 * kNsPerMs;
  const int64_t offset_ns = clock_now_ns(CLOCK_REALTIME) - monotonic_now_ns();
  if (std::abs(offset_ns - source_.unix_minus_clock_ns) > kSmallestStepNs) {
    source_.unix_minus_clock_ns = offset_ns;
  }
  auto window = std::make_unique<Window>(plan_.span_count);
  window->ingestor.emplace(window->profile, options_, finder_).begin(source_);
  return window;
}

void WindowCutter::begin(const SourceInfo& info) {
  source_ = info;
  open_ = open_window();
}

void WindowCutter::start_at(int64_t clock_ns) {
  open_->ingestor->start_at(clock_ns);
  start_clock_ns_ = open_->profile.recording.start_clock_ns;
  end_clock_ns_ = start_clock_ns_ + plan_.next_length_ns(0);
}

void WindowCutter::on_event(const Event& event) {
  if (event.time_ns >= end_clock_ns_) [[unlikely]] {
    cut_until(std::min(event.time_ns, monotonic_now_ns()));
  }
  open_->ingestor->on_event(event);
}

void WindowCutter::keep_up(int64_t now_ns) {
  constexpr int64_t kLongestDeliveryNs = 250 * kNsPerMs;
  constexpr int64_t kFoldingIntervalNs = 400 * kNsPerMs;
  cut_until(now_ns - kLongestDeliveryNs);
  if (now_ns < next_folding_ns_) return;
  next_folding_ns_ = now_ns + kFoldingIntervalNs;
  open_->span_budget.apply(open_->profile);
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

// While the worker is behind, the open window grows instead of the queue.
void WindowCutter::cut_until(int64_t clock_ns) {
  for (; end_clock_ns_ <= clock_ns;
       end_clock_ns_ += plan_.next_length_ns(end_clock_ns_ - start_clock_ns_)) {
    if (const std::lock_guard lock(mutex_); waiting_.size() >= 2) continue;
    std::unique_ptr<Window> window = std::exchange(open_, open_window());
    window->span_budget.apply(window->profile);
    CodeFiles files = window->ingestor->hand_over_to(*open_->ingestor, end_clock_ns_);
    hand_to_worker(std::move(window), std::move(files));
  }
}

void WindowCutter::hand_to_worker(std::unique_ptr<Window> window, CodeFiles files) {
  window->files = std::move(files);
  window->sampled_clock_ns = window->ingestor->sampled_clock_ns();
  window->ingestor.reset();
  Profile& profile = window->profile;
  profile.recording.name = session_.recording.name;
  profile.recording.command = session_.recording.command;
  profile.diagnostics.add(session_.diagnostics);
  for (const DamageKind& kind : kDamageKinds) session_.diagnostics[kind.damage] = 0;
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(window));
  if (!worker_.joinable()) worker_ = std::thread(&WindowCutter::work, this);
  changed_.notify_all();
}

void WindowCutter::work() try {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const std::unique_ptr<Window> window = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    run_passes(window->profile, {.options = options_,
                                 .finder = finder_,
                                 .files = std::move(window->files),
                                 .cpu_times_ns = {window->sampled_clock_ns},
                                 .cache = &symbols_});
    plan_.take(std::move(window->profile), window->is_last);
    malloc_trim(0);  // else one large window sets sonde's size for good
  }
} catch (const std::exception&) {
  const std::lock_guard lock(mutex_);
  failure_ = std::current_exception();
}

void WindowCutter::stop_worker() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    changed_.notify_all();
  }
  if (worker_.joinable()) worker_.join();
}

void WindowCutter::finish(int64_t end_clock_ns) {
  constexpr int64_t kShortestLastNs = 50 * kNsPerMs;
  cut_until(end_clock_ns - kShortestLastNs);
  open_->is_last = true;
  CodeFiles files = open_->ingestor->finish(end_clock_ns);
  hand_to_worker(std::move(open_), std::move(files));
  stop_worker();
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace sonde
