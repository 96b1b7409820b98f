#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/selection.h"
#include "base/error.h"
#include "base/heap_mode.h"
#include "ingest/options.h"
#include "os/child.h"
#include "source/perf/sampling_plan.h"

// What the user asked for, verb by verb.

namespace sonde {

inline constexpr int kFailureStatus = 1;
inline constexpr int kUsageStatus = 2;

class UsageError : public Error {
 public:
  using Error::Error;
};

struct SymbolOptions {
  std::vector<std::string> directories;
  std::vector<std::string> breakpad_directories;
  std::vector<std::string> breakpad_servers;
  std::string breakpad_cache;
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
  bool jit_markers = false;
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
  MakingOptions making;
};

struct HeapOptions : LaunchOptions {
  HeapMode mode = HeapMode::kHeap;
  bool uses_valgrind = false;
  MakingOptions making;
};

struct CcOptions {
  std::vector<std::string> words;  // the compiler, and its arguments
};

struct ImportOptions {
  std::string input_path;
  std::string arch_name;
  std::optional<std::string> instance;  // of a trace
  size_t thinning = 1;
  MakingOptions making;
};

struct LoadOptions {
  std::string input_path;
  SymbolOptions symbols;
  ServerOptions server;
};

// For the verbs that add a profile up.
struct ReadingOptions {
  std::string input_path;
  std::string weight;
  Filter filter;
  bool hides_inlined = false;
  SymbolOptions symbols;
};

struct ReportOptions {
  ReadingOptions reading;
  bool as_json = false;
  bool sorts_by_total = false;
  bool shows_tree = false;
  bool shows_threads = false;
  std::string callers_of;
  std::string annotated;
  std::string ranking;
  bool splits_by_stack = false;
  bool shows_functions = false;
  std::optional<size_t> most_frames;
  std::optional<size_t> most_rows;
  std::optional<double> least_percent;

  bool asks_for_sites() const { return !ranking.empty() || splits_by_stack || most_frames; }
};

struct AnalyzeOptions {
  std::string input_path = "trace.dat";
  std::optional<std::string> instance;
  Filter filter;
  std::string sort_key = "run";
  std::optional<size_t> most_rows;
  bool shows_nanoseconds = false;
  bool as_json = false;
};

struct ExportOptions {
  enum class Format : uint8_t { kFolded, kDhat };

  Format format = Format::kFolded;
  ReadingOptions reading;
  std::string output_path = "-";
};

struct DoctorOptions {
  bool as_json = false;
};

// Help, or the version.
struct TextRequest {
  std::string text;
  bool is_instead_of_usage = false;  // no command was given
};

using Request =
    std::variant<TextRequest, RecordOptions, HeapOptions, CcOptions, ImportOptions, LoadOptions,
                 ReportOptions, AnalyzeOptions, ExportOptions, DoctorOptions>;

// Throws UsageError.
Request parse_command_line(std::vector<std::string> arguments);

// Each returns the exit status.
int run(const RecordOptions& options);
int run(const HeapOptions& options);
int run(const CcOptions& options);
int run(const ImportOptions& options);
int run(const LoadOptions& options);
int run(const ReportOptions& options);
int run(const AnalyzeOptions& options);
int run(const ExportOptions& options);
int run(const DoctorOptions& options);

}  // namespace sonde
