#pragma once

#include "ingest/ingestor.h"
#include "passes/passes.h"
#include "session/observer.h"

namespace sonde {

// The stages between a source and a profile with names. Feed events to `ingestor`, then call
// `finish_ingesting` and `finish_profile`.
class Pipeline {
 public:
  // When debug files may be read ahead, while events still come.
  enum class Preloading : uint8_t { kNever, kOnIdleCpu, kAtOnce };

  Pipeline(Profile& profile, IngestOptions options, const FileFinder& finder,
           Preloading preloading);

  // Until `finish_ingesting`.
  Ingestor& ingestor() { return *ingestor_; }
  // The profile ends at its last event, or at `end_clock_ns`.
  void finish_ingesting(std::optional<int64_t> end_clock_ns = std::nullopt);
  // `accounted_cpu_ns` is the CPU time of all threads by the kernel's accounts, if that is known.
  void finish_profile(Observer& observer, std::optional<int64_t> accounted_cpu_ns = std::nullopt);

 private:
  Profile& profile_;
  const IngestOptions options_;
  SymbolPreloader preloader_;
  std::optional<Ingestor> ingestor_;
  PassInput pass_input_;
};

}  // namespace sonde
