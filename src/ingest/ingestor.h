#pragma once

#include <memory>
#include <optional>

#include "event/event.h"
#include "ingest/options.h"
#include "model/code_files.h"
#include "model/profile.h"
#include "object/file_finder.h"

namespace sonde {

// Builds a profile of addresses from any source's events.
class Ingestor final : public EventSink {
 public:
  Ingestor(Profile& profile, IngestOptions options, const FileFinder& finder);
  ~Ingestor() override;

  // The profile starts at its first event, unless this is called before that.
  void start_at(int64_t clock_ns);

  void watch_binaries(BinaryWatcher watch) { watch_binary_ = std::move(watch); }

  void begin(const SourceInfo& info) override;
  void on_event(const Event& event) override;
  // Brings the profile up to `clock_ns`, with the accounts of heaps as if all ended then. The
  // trackers go on, but no longer change the rows so far, apart from the open ones.
  void seal_segment(int64_t clock_ns);

  // The CPU time that the samples of clocks add up to, if context switches were recorded too.
  int64_t sampled_clock_ns() const;

  // The profile ends at its last event, or at `end_clock_ns`. Returns what names its addresses.
  CodeFiles finish(std::optional<int64_t> end_clock_ns = std::nullopt);
  // The same for a window of a longer recording. `next` has only begun. It starts where this one
  // ends, and knows the tasks that live on, their code, and what each is waiting for.
  CodeFiles hand_over_to(Ingestor& next, int64_t end_clock_ns);

 private:
  class Trackers;

  Profile& profile_;
  const IngestOptions options_;
  const FileFinder& finder_;
  SourceInfo source_;
  BinaryWatcher watch_binary_;
  std::unique_ptr<Trackers> trackers_;  // from `begin` on
  bool has_started_ = false;
  Event without_body_;  // reused, since making one is slow
};

}  // namespace sonde
