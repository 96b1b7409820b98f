#pragma once

#include "analysis/joint_tree.h"
#include "analysis/limits.h"
#include "analysis/save_condition.h"
#include "analysis/selection.h"
#include "analysis/work_spans.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/heap_mode.h"
#include "ingest/options.h"
#include "object/file_finder.h"
#include "os/child.h"
#include "serve/pyroscope.h"
#include "source/perf/sampling_plan.h"

// What a session is asked to do.

namespace sonde {

class UsageError : public Error {
 public:
  using Error::Error;
};

// The places that the user named. `make_file_finder` fills in the rest.
struct SymbolOptions : SymbolPlaces {
  bool use_debuginfod = false;
};

struct ServerOptions {
  std::string address = "127.0.0.1";
  int first_port = 3000;
  int last_port = 3099;
  bool prints_url_only = false;
  bool is_verbose = false;
  bool was_configured = false;  // by --no-open, --port or --address
};

// For the verbs that make a profile.
struct MakingOptions {
  IngestOptions ingest;
  std::string profile_name;
  std::string output_path = "profile.json.gz";
  bool save_only = false;
  SymbolOptions symbols;
  ServerOptions server;
};

// For the verbs that run a program.
struct LaunchOptions {
  Command command;
  std::optional<int64_t> duration_ns;
  size_t iteration_count = 1;
  bool ignore_exit_code = false;
  bool is_native_only = false;  // no frames are read from interpreters
  MakingOptions making;
};

// For a recording that is left on.
struct WindowOptions {
  std::optional<int64_t> every_ns;
  std::optional<size_t> most_files;  // of each kind
  std::optional<int64_t> keep_last_ns;
  std::vector<SaveCondition> conditions;
  PushTarget push;
  // Gets the last seconds about once a second, instead of a file.
  std::function<void(const Profile&)> show;

  bool keeps_last() const { return keep_last_ns || !conditions.empty(); }
  // A length can be seen to pass a limit only if its start is still kept.
  int64_t least_kept_ns() const {
    int64_t least_ns = 0;
    for (const SaveCondition& condition : conditions) {
      if (condition.figure != SaveCondition::Figure::kRss) {
        least_ns = std::max(least_ns, 2 * condition.limit);
      }
    }
    return least_ns;
  }
  int64_t kept_ns() const {
    return keep_last_ns.value_or(std::max(10 * kNsPerSecond, least_kept_ns()));
  }
  bool are_wanted() const { return every_ns || keeps_last(); }
};

// The command may have no arguments if there are `pids`, or for the whole system.
struct RecordOptions : LaunchOptions {
  enum class SamplerChoice : uint8_t { kAuto, kPerf, kPoll };

  SamplerChoice sampler = SamplerChoice::kAuto;
  bool has_own_rate = false;
  std::vector<int32_t> pids;
  SamplingRequest sampling;
  bool wants_faults = false;
  WindowOptions windows;
};

struct HeapOptions : LaunchOptions {
  HeapMode mode = HeapMode::kHeap;
  bool uses_valgrind = false;
  std::optional<int32_t> pid;  // instead of a command
  int64_t sample_bytes = 0;    // 0 for every block
};

// How to read a recording that another tool made.
struct ImportOptions {
  std::string arch_name;
  std::optional<std::string> instance;  // of a trace
};

// For the verbs that add a profile up.
struct ReadingOptions {
  std::string input_path;
  std::string weight;
  Filter filter;
  SpanFilter spans;
  Inlined inlined = Inlined::kAsFrames;
  IngestOptions ingest;  // only `kept_arguments` is set
  SymbolOptions symbols;
};

struct DiffOptions {
  enum class Format : uint8_t { kText, kJson, kMarkdown, kSvg, kHtml };

  std::vector<std::string> operands;  // files, or with --run commands
  ReadingOptions reading;
  std::vector<Limit> limits;
  bool ignore_exit_code = false;
  bool ignore_uncounted = false;

  bool runs_commands = false;
  std::optional<int64_t> budget_ns;
  size_t most_runs = SIZE_MAX;
  std::string profile_directory;

  std::optional<Blame> blame;
  std::optional<Format> format;
  std::optional<size_t> most_rows;
  std::string output_path = "-";
};

}  // namespace sonde
