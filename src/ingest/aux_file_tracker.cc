#include "ingest/aux_file_tracker.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "object/process_files.h"
#include "os/procfs.h"

namespace sonde {
namespace {

bool is_jitdump(std::string_view path) {
  return base_name(path).starts_with("jit-") && path.ends_with(".dump");
}

bool is_marker_file(std::string_view path) {
  return base_name(path).starts_with("marker-") && path.ends_with(".txt");
}

bool was_last_written_before(int fd, int64_t unix_ns) {
  // File systems take their times from a coarse clock.
  constexpr int64_t kSlackNs = 2 * kNsPerSecond;
  return file_modified_unix_ns(fd) + kSlackNs < unix_ns;
}

UniqueFd duplicate(const UniqueFd& fd) { return UniqueFd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)); }

// Java code often leaves its caller's frame pointer alone. The walk then skips frames and still
// reaches the root, so only the options can tell. False if some of them are in a file.
bool is_java_without_frame_pointers(const std::string& proc_directory) {
  using namespace std::string_view_literals;
  std::string options = read_file(proc_directory + "/cmdline").value_or("");
  std::string_view arguments = options;
  if (base_name(take_until(arguments, '\0')) != "java") return false;
  const std::string environment = read_file(proc_directory + "/environ").value_or("");
  for (std::string_view rest = environment; !rest.empty();) {
    std::string_view setting = take_until(rest, '\0');
    if (contains(take_until(setting, '='), "JAVA")) options += '\0' + std::string(setting);
  }
  return std::ranges::none_of(
      std::array{"+PreserveFramePointer"sv, "\0@"sv, "-XX:Flags="sv, "-XX:VMOptionsFile="sv},
      [&](std::string_view sign) { return contains(options, sign); });
}

}  // namespace

bool AuxFileTracker::is_aux_file(std::string_view path) {
  path = without_deleted_suffix(path);
  return is_jitdump(path) || is_marker_file(path);
}

UniqueFd AuxFileTracker::open_aux_file(std::vector<std::string> paths, std::string_view name) {
  if (source_.where == RecordedWhere::kElsewhere) paths.clear();
  for (const std::string& directory : options_.aux_directories) {
    paths.push_back(fmt::format("{}/{}", directory, name));
  }
  for (const std::string& path : paths) {
    UniqueFd fd = open_regular_file(path);
    if (fd && options_.unlink_aux_files) unlink(path.c_str());
    if (fd) return fd;
  }
  return {};
}

void AuxFileTracker::on_aux_file(const Event& event, const MappingEvent& mapping,
                                 const ThreadState& thread) {
  ProcessFiles& files = files_[thread.process->id];
  const std::string path(without_deleted_suffix(mapping.path));
  if (!files.seen_paths.insert(path).second) return;
  std::vector<std::string> paths{path};
  if (source_.where == RecordedWhere::kLive) {
    paths = {proc_directory(event.pid) + "/root" + path,
             path_through_mapping(event.pid, mapping.range),
             path_through_descriptor(event.pid, path), path};
  }
  UniqueFd fd = open_aux_file(paths, base_name(path));
  if (!fd) {
    profile_.diagnostics.note(
        fmt::format("{} was not found; --aux-file-dir says where else to look.", printable(path)));
  } else if (is_jitdump(path)) {
    AddressSpace& code = thread.process->code;
    if (!files.unwind_tables) {
      files.unwind_tables =
          std::make_shared<JitUnwindTables>(profile_.recording.is_imported, code.jit_tables());
    }
    files.unwind_tables->add_file(duplicate(fd));
    code.use_jit_tables(files.unwind_tables);
    files.jitdumps.push_back(std::move(fd));
  } else {
    marker_files_.push_back({thread.process->id, thread.id, std::move(fd)});
  }
}

// A perf map may be written only as its process exits, when the way into its namespaces is gone.
void AuxFileTracker::on_generated_code(const Event& event, const ProcessState& process) {
  ProcessFiles& files = files_[process.id];
  if (source_.where != RecordedWhere::kLive || files.own_pid) return;
  const int32_t innermost_pid = read_task_status(event.pid).value_or(TaskStatus()).innermost_pid;
  files.own_pid = innermost_pid != 0 ? innermost_pid : event.pid;
  const std::string directory = proc_directory(event.pid);
  files.tmp_directory =
      UniqueFd(open((directory + "/root/tmp").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  files.is_java_without_frame_pointers = is_java_without_frame_pointers(directory);
}

// A fork has generated code without mapping any.
void AuxFileTracker::on_fork(const Event& event, const ProcessState& process) {
  if (!process.forked_from) return;
  const auto parent = files_.find(process.forked_from->id);
  if (parent != files_.end() && parent->second.own_pid) on_generated_code(event, process);
}

const UniqueFd& AuxFileTracker::perf_map_of(const ProcessState& state) {
  ProcessFiles& files = files_[state.id];
  if (files.perf_map) return *files.perf_map;
  const Process& process = profile_.processes[state.id];
  const std::string name = fmt::format("perf-{}.map", files.own_pid.value_or(process.pid));
  const std::string directory =
      files.tmp_directory ? fmt::format("/proc/self/fd/{}", files.tmp_directory.get()) : "/tmp";
  UniqueFd& map =
      files.perf_map.emplace(open_aux_file({fmt::format("{}/{}", directory, name)}, name));

  // Runtimes leave their maps behind, and pids come round again.
  const int64_t start_unix_ns =
      saturating_sum(profile_.recording.start_unix_ms * kNsPerMs, process.lifetime.start_ns);
  if (map && source_.where == RecordedWhere::kLive && !state.is_older_than_recording &&
      was_last_written_before(map.get(), start_unix_ns)) {
    map.reset();
  }
  // A copy of a recording is newer than the recording, so this is only a doubt.
  constexpr int64_t kLongestWritingNs = 600 * kNsPerSecond;
  if (map && !state.is_older_than_recording &&
      was_last_written_before(map.get(), options_.input_written_unix_ns -
                                             profile_.recording.duration_ns - kLongestWritingNs)) {
    profile_.diagnostics.note(
        fmt::format("Warning: {} is older than the recording. If an earlier process wrote it, its "
                    "names are wrong.",
                    name));
  }
  return map;
}

GeneratedCode AuxFileTracker::take_generated_code(const ProcessState& state) {
  // A fork that writes no files of its own runs the code that its parent described.
  const ProcessState* writer = &state;
  while (writer->forked_from && !perf_map_of(*writer) && files_[writer->id].jitdumps.empty()) {
    writer = writer->forked_from;
  }
  const Process& process = profile_.processes[state.id];
  GeneratedCode code{.pid = process.pid,
                     .process_name = process.name,
                     .perf_map = duplicate(perf_map_of(*writer)),
                     .is_read_from_runtime = state.has_read_runtime};
  const ProcessFiles& files = files_[writer->id];
  for (const UniqueFd& jitdump : files.jitdumps) {
    if (UniqueFd copy = duplicate(jitdump)) code.jitdumps.push_back(std::move(copy));
  }
  for (const auto& [address, frame] : state.generated_frames) code.frames.push_back(frame);
  std::ranges::sort(code.frames);

  // With no names either, the advice on those covers this too.
  if (files.is_java_without_frame_pointers && !code.is_read_from_runtime &&
      (code.perf_map || !code.jitdumps.empty())) {
    profile_.diagnostics.note(
        "Java stacks skip their compiled callers: run java with -XX:+PreserveFramePointer.");
  }
  return code;
}

void AuxFileTracker::continue_from(AuxFileTracker& earlier, const Survivors& survivors) {
  for (auto& [id, files] : earlier.files_) {
    if (!survivors.processes.contains(id)) continue;
    if (files.perf_map && !*files.perf_map) files.perf_map.reset();  // it may yet be written
    files_[survivors.processes.at(id)->id] = std::move(files);
  }
  for (MarkerFile& file : earlier.marker_files_) {
    if (!survivors.processes.contains(file.process)) continue;
    const ProcessState* process = survivors.processes.at(file.process);
    auto thread = survivors.threads.find(file.thread);
    if (thread == survivors.threads.end()) {
      thread = std::ranges::find(survivors.threads, process,
                                 [](const auto& entry) { return entry.second->process; });
    }
    if (thread == survivors.threads.end()) continue;
    marker_files_.push_back({process->id, thread->second->id, std::move(file.fd), file.read_bytes,
                             std::move(file.later_lines)});
  }
}

// Each line is "START END NAME", in nanoseconds of CLOCK_MONOTONIC.
void AuxFileTracker::add_markers(bool goes_on) {
  const int64_t zero_ns = profile_.recording.start_clock_ns;
  for (MarkerFile& file : marker_files_) {
    std::vector<Marker>& markers = profile_.threads[file.thread].markers;
    const uint64_t size_bytes = file_size(file.fd.get());
    if (size_bytes < file.read_bytes) file.read_bytes = 0;  // the program has emptied it
    std::string text = read_at(file.fd.get(), file.read_bytes, size_bytes - file.read_bytes);
    if (goes_on) text.resize(text.rfind('\n') + 1);
    file.read_bytes += text.size();
    const int64_t now_ns = monotonic_now_ns();
    for_each_line(std::exchange(file.later_lines, {}) + text, [&](std::string_view line) {
      const std::optional<int64_t> start_ns = parse_integer<int64_t>(take_word(line));
      const std::optional<int64_t> end_ns = parse_integer<int64_t>(take_word(line));
      if (!start_ns || !end_ns || *start_ns < 0 || *end_ns < *start_ns || trim(line).empty()) {
        profile_.diagnostics.count(Damage::kBadLines);
        return;
      }
      if (goes_on && *end_ns - zero_ns > profile_.recording.duration_ns && *end_ns <= now_ns) {
        file.later_lines += fmt::format("{} {} {}\n", *start_ns, *end_ns, trim(line));
        return;
      }
      markers.push_back({.name = profile_.strings.intern(repair_utf8(trim(line))),
                         .start_ns = *start_ns - zero_ns,
                         .end_ns = *end_ns - zero_ns});
    });
  }
}

}  // namespace sonde
