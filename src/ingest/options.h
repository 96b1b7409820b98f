#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

// How much of each command a profile holds.
enum class KeptArguments : uint8_t { kNone, kHarmless, kAll };

// How events are shaped into a profile.
struct IngestOptions {
  KeptArguments kept_arguments = KeptArguments::kHarmless;
  size_t arguments_in_name = 0;  // 0 unless all are kept
  bool main_thread_only = false;
  bool reuse_threads = false;
  bool fold_recursive_prefix = false;
  bool per_cpu_threads = false;
  bool switch_markers = false;
  bool jit_markers = false;
  bool unlink_aux_files = false;
  bool schedule_only = false;  // no samples and no stacks
  // Files that were mapped before the recording are opened only if a sample needs them.
  bool opens_files_lazily = false;
  // Where else to look for jitdumps, perf maps and marker files.
  std::vector<std::string> aux_directories;
  int64_t input_written_unix_ns = 0;  // for an import
  // If either is given, only the processes that match one are kept.
  std::vector<int32_t> only_pids;
  std::vector<std::string> only_names;  // parts of names

  bool chooses_processes() const { return !only_pids.empty() || !only_names.empty(); }
};

}  // namespace sonde
