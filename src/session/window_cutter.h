#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "ingest/ingestor.h"
#include "passes/passes.h"
#include "passes/span_folding.h"

namespace sonde {

// Cuts one stream of events into finished profiles, with no gap between them. Only the newest is
// open, so memory stays flat. The passes run in a thread of their own, and never hold the source
// up.
class WindowCutter final : public EventSink {
 public:
  struct Plan {
    std::function<int64_t(int64_t elapsed_ns)> next_length_ns;
    size_t span_count = 0;  // from which a window's spans are folded
    // Called in that other thread, in order.
    std::function<void(Profile window, bool is_last)> take;
  };

  // Each window gets the name and the notes of `session`, and takes its counts of damage.
  WindowCutter(Profile& session, IngestOptions options, const FileFinder& finder, Plan plan);
  ~WindowCutter() override;

  void start_at(int64_t clock_ns);
  void begin(const SourceInfo& info) override;
  void on_event(const Event& event) override;
  // Call after each delivery: a program that sleeps brings no events. Throws what `take` threw.
  void keep_up(int64_t now_ns);
  // Returns when the last window has been taken.
  void finish(int64_t end_clock_ns);

 private:
  struct Window;

  std::unique_ptr<Window> open_window();
  void cut_until(int64_t clock_ns);
  void hand_to_worker(std::unique_ptr<Window> window, CodeFiles files);
  void work();
  void stop_worker();

  Profile& session_;
  const IngestOptions options_;
  const FileFinder& finder_;
  const Plan plan_;
  SourceInfo source_;
  std::unique_ptr<Window> open_;
  int64_t start_clock_ns_ = 0;
  int64_t end_clock_ns_ = INT64_MAX;  // of the open one
  int64_t next_folding_ns_ = 0;

  SymbolCache symbols_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::unique_ptr<Window>> waiting_;
  bool is_stopping_ = false;
  std::exception_ptr failure_;
  std::thread worker_;
};

}  // namespace sonde
