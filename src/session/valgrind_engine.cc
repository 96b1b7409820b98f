#include "session/valgrind_engine.h"

#include <absl/strings/str_join.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/output_file.h"
#include "base/temporary_directory.h"
#include "base/text.h"
#include "import/dhat_reader.h"
#include "object/loader_graft.h"
#include "object/program_kind.h"
#include "os/installation.h"
#include "os/machine.h"
#include "passes/track_shaping.h"
#include "session/heap_obstacles.h"

namespace sonde {
namespace {

// Returns the path of the copy.
std::string copy_with_loader(const ObjectFile& program, const std::string& directory) {
  const std::string home = directory + "/program";
  std::string path = fmt::format("{}/{}", home, base_name(program.path()));
  mkdir(home.c_str(), S_IRWXU);
  OutputFile copy(path);
  copy.write(graft_dynamic_loader(program));
  copy.commit();
  chmod(path.c_str(), S_IRWXU);
  return path;
}

Command under_dhat(Command command, HeapMode mode, ProgramKind::Loading loading,
                   const std::string& directory) {
  const std::string_view chosen = environment_value("VALGRIND");
  const std::string valgrind =
      find_program(std::string(chosen.empty() ? "valgrind" : chosen), environment_value("PATH"));
  if (valgrind.empty()) {
    fail("--engine valgrind needs Valgrind 3.17 or later; install it, or set VALGRIND to its path");
  }
  // No freeres: libc's caches stay, as in a real run.
  std::vector<std::string> words{valgrind,
                                 "--tool=dhat",
                                 fmt::format("--mode={}", name_of(mode)),
                                 "--trace-children=yes",
                                 "--num-callers=500",
                                 "--fullpath-after=",
                                 "--show-below-main=yes",
                                 "--run-libc-freeres=no",
                                 "--run-cxx-freeres=no",
                                 "--vgdb=no",
                                 "-q",
                                 fmt::format("--log-file={}/%p.log", directory),
                                 fmt::format("--dhat-out-file={}/%p.json", directory)};
  // Unless told, Valgrind 3.19 passes over the malloc of musl, whose library has no soname.
  if (loading == ProgramKind::Loading::kOtherLibc) {
    words.emplace_back("--soname-synonyms=somalloc=NONE");
  }
  words.emplace_back("--");
  command.arguments.insert(command.arguments.begin(), words.begin(), words.end());
  return command;
}

// In the order of their pids.
std::vector<std::string> files_ending_in(const std::string& directory, std::string_view ending) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().native().ends_with(ending)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths, {},
                    [](const std::string& path) { return std::pair(path.size(), path); });
  return paths;
}

// What Valgrind had to say about all processes, without "==PID==" and empty lines.
std::vector<std::string> read_valgrind_log(const std::string& directory) {
  std::vector<std::string> lines;
  for (const std::string& path : files_ending_in(directory, ".log")) {
    for_each_line(read_file(path).value_or(""), [&](std::string_view line) {
      if (line.starts_with("==") || line.starts_with("--")) take_word(line);
      if (!trim(line).empty()) lines.emplace_back(trim(line));
    });
  }
  return lines;
}

// A sentence for each thing that a newer Valgrind would have done.
std::vector<std::string> valgrind_shortcomings(const std::vector<std::string>& log) {
  const auto mentions = [&](std::string_view text) {
    return std::ranges::any_of(log, [&](const std::string& line) { return contains(line, text); });
  };
  std::vector<std::string> sentences;
  if (mentions("unknown DHAT client request")) {
    sentences.emplace_back("This Valgrind ignored a client request. Histograms need 3.21.");
  }
  if (mentions("unhandled dwarf2 abbrev form")) {
    sentences.emplace_back(
        "This Valgrind cannot read all of clang's DWARF 5, so inlined calls may be missing. Build "
        "with -gdwarf-4, or use a newer Valgrind.");
  }
  return sentences;
}

// Older versions of DHAT end each stack in their own malloc. Newer ones and the agent do not.
void drop_replacement_frames(Profile& profile) {
  const auto is_replacement = [&](StackId stack) {
    const Frame& frame = profile.frame_of(stack);
    return frame.module ? profile.modules[frame.module].name.starts_with("vgpreload_")
                        : base_name(profile.strings[frame.file]) == "vg_replace_malloc.c";
  };
  for (Thread& thread : profile.threads) {
    for (HeapSite& site : thread.heap_sites) {
      while (site.stack && profile.stacks[site.stack].caller && is_replacement(site.stack)) {
        site.stack = profile.stacks[site.stack].caller;
      }
    }
  }
}

// Valgrind finds the functions that it replaces by the name of their library.
void note_if_libc_was_missed(JsonValue dhat_file, Profile& profile) {
  const std::string command = dhat_file["cmd"].text_or("");
  const std::string path = command.substr(0, command.find(' '));
  if (profile.heap->mode == HeapMode::kAdHoc || !dhat_file["pps"].items().empty() ||
      classify_program(path).loading != ProgramKind::Loading::kOtherLibc) {
    return;
  }
  profile.diagnostics.note(fmt::format(
      "{} is not linked with glibc, and Valgrind counted nothing in it, perhaps for that reason.",
      path));
}

void read_dhat_files(const std::string& directory, Profile& profile) {
  DhatReader reader(profile);
  for (const std::string& path : files_ending_in(directory, ".json")) {
    try {
      const JsonDocument file(read_file(path).value_or(""));
      reader.add_file(file.root());
      note_if_libc_was_missed(file.root(), profile);
    } catch (const Error& error) {
      profile.diagnostics.note(
          fmt::format("DHAT's file {} is left out: {}.", base_name(path), error.what()),
          BlindSpot::kPart);
    }
  }
  const std::vector<std::string> log = read_valgrind_log(directory);
  const std::vector<std::string> shortcomings = valgrind_shortcomings(log);
  if (profile.threads.empty()) {
    fail("Valgrind wrote no profile: {}{}{}",
         log.empty() ? "it could not run the program, or was killed" : log.front(),
         shortcomings.empty() ? "" : ". ", absl::StrJoin(shortcomings, " "));
  }
  for (const std::string& sentence : shortcomings) profile.diagnostics.note(sentence);
  if (profile.heap->mode == HeapMode::kHeap) drop_replacement_frames(profile);
  if (profile.processes.size() > 1) {
    profile.diagnostics.note(
        "Under DHAT, a child that forks without an exec counts its parent's earlier blocks again.");
  }
}

}  // namespace

void record_with_valgrind(const HeapOptions& options, Supervisor& supervisor, Profile& profile) {
  const std::string path = path_of_command(options.command);
  if (path.empty()) {
    const bool exists = access(options.command.arguments[0].c_str(), F_OK) == 0 &&
                        contains(options.command.arguments[0], "/");
    throw launch_error(options.command.arguments[0], exists ? EACCES : ENOENT);
  }
  const ProgramKind kind = classify_program(path);
  refuse_program_for_valgrind(kind);
  const TemporaryDirectory directory;
  Command command = options.command;
  const SharedObject file = ObjectFile::try_open(path);
  if (file && options.mode != HeapMode::kAdHoc && kind.loading == ProgramKind::Loading::kStatic) {
    if (file->symbol_names().empty()) {
      fail(
          "cannot count the heap: {} is static and stripped, so Valgrind cannot find its malloc. "
          "Use a build with symbols",
          path);
    }
    command.arguments[0] = copy_with_loader(*file, directory.path());
    profile.diagnostics.note(fmt::format(
        "{} is static, so Valgrind ran a copy that has a loader, from another directory.", path));
  }
  Recording& recording = profile.recording;
  recording.start_unix_ms = clock_now_ns(CLOCK_REALTIME) / kNsPerMs;
  recording.start_clock_ns = monotonic_now_ns();
  // There is no feed: DHAT says nothing until its end.
  supervisor.run(under_dhat(command, options.mode, kind.loading, directory.path()), {},
                 [](int32_t) {});
  recording.duration_ns = monotonic_now_ns() - recording.start_clock_ns;
  supervisor.stop();
  supervisor.exit_status();

  read_dhat_files(directory.path(), profile);
  note_unseen_by_valgrind(profile, options.command);
  recording.arch_name = this_machine().arch_name;
  recording.host = this_machine().host_name;
  if (recording.outcome) recording.outcome->peak_resident_bytes = 0;  // Valgrind's own
  shape_tracks(profile, options.making.ingest);
}

}  // namespace sonde
