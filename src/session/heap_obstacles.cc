#include "session/heap_obstacles.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "event/event.h"
#include "os/installation.h"
#include "report/units.h"

namespace sonde {
namespace {

std::string search_path_of(const Command& command) {
  const std::string path = value_for_program("PATH", command.settings).value_or("");
  return path.empty() ? "/bin:/usr/bin" : path;
}

constexpr const char* kGoObstacle =
    "is a Go program, whose own allocator neither the agent nor Valgrind can see. Use Go's heap "
    "profiler: runtime/pprof, or go test -memprofile";

template <class... Args>
void note_uncounted(Profile& profile, std::string_view program, fmt::format_string<Args...> format,
                    Args&&... args) {
  profile.diagnostics.note(fmt::format(format, std::forward<Args>(args)...), BlindSpot::kProgram,
                           program);
}

// What follows the program's name in a sentence. Empty if nothing is in the way.
std::string describe_obstacle(const ProgramKind& kind) {
  if (kind.is_go() && kind.loading != ProgramKind::Loading::kUsual) return kGoObstacle;
  switch (kind.loading) {
    case ProgramKind::Loading::kStatic:
      return "is statically linked, so the agent cannot be preloaded into it. Link it dynamically, "
             "or use --engine valgrind";
    case ProgramKind::Loading::kPrivileged:
      return "is setuid or setgid, or has capabilities, so the loader ignores the agent. Run sonde "
             "as its owner, or on a plain copy";
    case ProgramKind::Loading::kOtherLibc:
      return "is built for musl, and the agent for glibc. Use --engine valgrind";
    case ProgramKind::Loading::kOtherMachine:
      return fmt::format("is not an {} program. Use --engine valgrind", arch_name(kHostArch));
    case ProgramKind::Loading::kUsual: break;
  }
  return "";
}

struct Uncounted {
  std::string program;
  std::string sentence;
};

Uncounted describe_sanitized(const std::string& path, const SanitizedProgram& program) {
  const std::string sanitizer(program.sanitizer.empty() ? classify_program(path).sanitizer
                                                        : program.sanitizer);
  return {path, fmt::format(
                    "Not counted: {} is run with {}, which must be left alone with its heap. Use a "
                    "build without it.",
                    path, sanitizer.empty() ? "a sanitizer" : sanitizer)};
}

bool is_sanitized(const Process& process, const HeapPrograms& programs) {
  return std::ranges::any_of(programs.sanitized, [&](const auto& entry) {
    return entry.second.task_names.contains(process.name);
  });
}

std::optional<Uncounted> find_uncounted(const std::string& path, const HeapPrograms& programs,
                                        HeapMode mode) {
  // Such a path would lead to a file of sonde's, and not to the one that the program meant.
  const bool is_relative_to_program = path.starts_with("/proc/self/");
  const ProgramKind kind = is_relative_to_program ? ProgramKind{} : classify_program(path);
  if (programs.sanitized.contains(resolve_links(kind.path))) return std::nullopt;
  const std::string name(base_name(path).substr(0, kLongestTaskNameBytes));
  const std::string obstacle = describe_obstacle(kind);
  const bool has_agent = programs.entered.contains(name);
  if (!has_agent && !obstacle.empty()) {
    return {{kind.path, fmt::format("Not counted: {} {}.", kind.path, obstacle)}};
  }
  if (!has_agent) {
    return {
        {path, fmt::format(
                   "Not counted: {}. It did not start, or the agent could not reach sonde from it: "
                   "as another user, in another IPC namespace, or with no room under `ulimit -v`.",
                   path)}};
  }
  if (kind.is_go()) return {{kind.path, fmt::format("{} {}.", kind.path, kGoObstacle)}};
  if (kind.own_allocator.empty() || mode != HeapMode::kHeap) return std::nullopt;
  return {
      {kind.path,
       fmt::format("{} has its own allocator built in (it defines {}), whose blocks are not "
                   "counted. Build it with the system's allocator, link the allocator dynamically, "
                   "or try --engine valgrind.",
                   kind.path, kind.own_allocator)}};
}

// Managed runtimes keep their objects in memory from mmap.
void note_managed_heaps(Profile& profile) {
  struct Runtime {
    std::string_view module;  // without a version
    std::string_view name;
    std::string_view language;
    std::string_view remedy;
  };
  constexpr std::array kRuntimes = std::to_array<Runtime>({
      {"libjvm.so", "the JVM", "Java", "`jcmd PID GC.class_histogram` or Flight Recorder"},
      {"libcoreclr.so", "the CLR", ".NET", "dotnet-gcdump"},
      {"libnode.so", "Node.js", "JavaScript", "`node --heap-prof`"},
      {"node", "Node.js", "JavaScript", "`node --heap-prof`"},
  });
  if (!profile.heap || profile.heap->mode != HeapMode::kHeap) return;
  for (const Runtime& runtime : kRuntimes) {
    const auto is_runtime = [&](const Module& module) {
      return contains(runtime.module, ".so") ? module.name.starts_with(runtime.module)
                                             : module.name == runtime.module;
    };
    if (std::ranges::none_of(profile.modules, is_runtime)) continue;
    note_uncounted(profile, runtime.name,
                   "Not counted: {} has a heap of its own for {} objects, so these figures are "
                   "only its native memory. For the objects, use {}.",
                   runtime.name, runtime.language, runtime.remedy);
  }
}

// Memory can also come from brk, from raw system calls and from large static arrays.
void note_unexplained_rss(Profile& profile, const HeapPrograms& programs) {
  constexpr int64_t kSlackBytes = 32'000'000;
  Table<ProcessId, int64_t> explained(profile.processes.size());
  for (const Thread& thread : profile.threads) {
    for (const auto* sites : {&thread.heap_sites, &thread.mapping_sites}) {
      // The allocator's overhead, and the agent's tables.
      for (const HeapSite& site : *sites) {
        explained[thread.process] += site.at_peak.bytes * 3 + site.at_peak.blocks * 32 + 256;
      }
    }
  }
  for (const ProcessId id : profile.processes.ids()) {
    const Process& process = profile.processes[id];
    if (is_sanitized(process, programs)) continue;
    int64_t anonymous = 0;
    for (const MemoryPoint& point : process.memory) {
      anonymous = std::max(anonymous, point.bytes[kAnonymousMemory]);
    }
    // A forked child starts with its parent's pages.
    const int64_t at_first =
        id.index() == 0 || process.memory.empty() ? 0 : process.memory[0].bytes[kAnonymousMemory];
    if (anonymous - at_first < explained[id] + kSlackBytes) continue;
    return profile.diagnostics.note(fmt::format(
        "The anonymous RSS of {} reached {}, far more than its allocations explain. It may have "
        "its own allocator, large static data or stacks, or a fragmented heap; `sonde record "
        "--faults` shows who touches the pages.",
        process.name, format_bytes(anonymous)));
  }
}

}  // namespace

std::string path_of_command(const Command& command) {
  return find_program(command.arguments[0], search_path_of(command));
}

void refuse_unreachable_program(const Command& command) {
  const ProgramKind kind = classify_program(path_of_command(command));
  const std::string obstacle = describe_obstacle(kind);
  if (!obstacle.empty()) fail("cannot count the heap: {} {}", kind.path, obstacle);
}

void refuse_program_for_valgrind(const ProgramKind& kind) {
  if (kind.is_go() && kind.loading == ProgramKind::Loading::kStatic) {
    fail("cannot count the heap: {} {}", kind.path, kGoObstacle);
  }
}

void note_unseen_by_valgrind(Profile& profile, const Command& command) {
  if (const ProgramKind kind = classify_program(path_of_command(command)); kind.is_go()) {
    note_uncounted(profile, kind.path, "{} {}.", kind.path, kGoObstacle);
  }
  note_managed_heaps(profile);
}

void note_unseen_memory(Profile& profile, const Command& command, const HeapPrograms& programs) {
  constexpr size_t kMostNotes = 8;
  std::set<std::string> paths{path_of_command(command)};
  for (const std::string& name : programs.started) {
    paths.insert(find_program(name, search_path_of(command)));
  }
  std::vector<Uncounted> all;
  for (const auto& [path, program] : programs.sanitized) {
    all.push_back(describe_sanitized(path, program));
  }
  paths.erase("");
  for (const std::string& path : paths) {
    if (auto found = find_uncounted(path, programs, profile.heap->mode)) all.push_back(*found);
  }
  for (const Uncounted& one : std::span(all).first(std::min(all.size(), kMostNotes))) {
    note_uncounted(profile, one.program, "{}", one.sentence);
  }
  if (all.size() > kMostNotes) {
    note_uncounted(profile, "", "Not counted: {} more programs.", all.size() - kMostNotes);
  }
  note_managed_heaps(profile);
  if (profile.heap->mode == HeapMode::kHeap) note_unexplained_rss(profile, programs);
}

}  // namespace sonde
