#pragma once

#include "analysis/joint_tree.h"
#include "analysis/limits.h"
#include "analysis/selection.h"
#include "base/error.h"
#include "base/heap_mode.h"
#include "ingest/options.h"
#include "object/file_finder.h"
#include "os/child.h"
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
  bool was_configured = false;  // by any option that has no other use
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
  MakingOptions making;
};

// The command may have no arguments if there are `pids`, or for the whole system.
struct RecordOptions : LaunchOptions {
  enum class SamplerChoice : uint8_t { kAuto, kPerf, kPoll };

  SamplerChoice sampler = SamplerChoice::kAuto;
  bool has_own_rate = false;
  std::vector<int32_t> pids;
  bool whole_system = false;
  SamplingRequest sampling;
  bool wants_faults = false;
};

struct HeapOptions : LaunchOptions {
  HeapMode mode = HeapMode::kHeap;
  bool uses_valgrind = false;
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
  Inlined inlined = Inlined::kAsFrames;
  IngestOptions ingest;  // only which arguments are kept
  SymbolOptions symbols;
};

struct DiffOptions {
  enum class Format : uint8_t { kText, kJson, kMarkdown, kSvg };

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
