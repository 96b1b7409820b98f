#include "runtimes/runtime_tracker.h"

#include <fmt/format.h>

#include "base/byte_reader.h"
#include "base/file.h"
#include "base/text.h"
#include "object/process_files.h"
#include "runtimes/dotnet/coreclr.h"
#include "runtimes/jvm/jvm.h"
#include "runtimes/process_memory.h"
#include "runtimes/python/thread_names.h"
#include "runtimes/v8/v8.h"

namespace sonde {
namespace {

class RemoteMemory {
 public:
  explicit RemoteMemory(int32_t tid) : tid_(tid) {}

  std::string_view view(uint64_t address, size_t size) {
    copy_.resize(size);
    return read_process_memory(tid_, address, copy_).size() == size ? as_text(copy_) : "";
  }

 private:
  int32_t tid_;
  std::vector<uint8_t> copy_;
};

python::Interpreter find_interpreter(const LoadedBinary& binary) {
  return python::identify_interpreter(
      [&](std::string_view name) { return binary.address_of(name); },
      [&](uint64_t address) { return QuietByteReader(binary.bytes_from(address)).u64(); });
}

bool may_hold_jit(std::string_view file_name) {
  return file_name == "libjvm.so" || file_name == "libcoreclr.so" || is_node_binary(file_name);
}

std::unique_ptr<JitRuntime> open_jit(int32_t pid, std::string_view file_name,
                                     const LoadedBinary& binary, bool is_launched) {
  if (file_name == "libjvm.so") return jvm::open_runtime(pid, binary, is_launched);
  if (file_name == "libcoreclr.so") return dotnet::open_runtime(pid, binary);
  return v8::open_runtime(pid, binary);
}

}  // namespace

bool starts_interpreter(const std::string& path) {
  const std::string start = read_at(open_regular_file(path).get(), 0, 256);
  const std::string_view line = std::string_view(start).substr(0, start.find('\n'));
  return base_name(path).starts_with("python") ||
         (line.starts_with("#!") && contains(line, "python"));
}

void RuntimeTracker::on_event(const Event& event) {
  const auto* blocked = std::get_if<BlockedEvent>(&event.body);
  const auto* stack = blocked ? &blocked->stack : std::get_if<SampleEvent>(&event.body);
  if (stack && !jits_.empty()) prepare_jit(event);
  if (stack && !stack->runtime_frames.empty()) name_python_thread(event);
  sink_.on_event(event);
  if (const auto* mapping = std::get_if<MappingEvent>(&event.body)) on_code(event.pid, *mapping);
  if (interpreters_.empty() && jits_.empty()) return;
  const auto* name = std::get_if<NameEvent>(&event.body);
  const auto* fork = std::get_if<ForkEvent>(&event.body);
  if (name && name->by_exec) {
    set_interpreter(event.pid, {});
    jits_.erase(event.pid);
  } else if (fork && !fork->already_running && fork->parent_pid != event.pid) {
    const auto parent = interpreters_.find(fork->parent_pid);
    set_interpreter(event.pid,
                    parent != interpreters_.end() ? parent->second : python::Interpreter());
  } else if (std::holds_alternative<ExitEvent>(event.body)) {
    threads_.erase(event.tid);
    if (event.tid != event.pid) return;
    // These runtimes keep their first thread to the end.
    interpreters_.erase(event.pid);
    jits_.erase(event.pid);
  }
}

void RuntimeTracker::prepare_jit(const Event& event) {
  const auto found = jits_.find(event.pid);
  if (found == jits_.end()) return;
  auto& [runtime, state] = found->second;
  runtime->clock().set_sample_time(event.time_ns);
  if (state != JitRuntime::State::kStarting) return;
  state = runtime->start();
  if (state == JitRuntime::State::kStarting) return;
  if (const std::string caveat = runtime->caveat(); !caveat.empty()) diagnostics_.note(caveat);
  if (state == JitRuntime::State::kReadable) {
    sink_.on_event({event.time_ns, event.pid, event.tid, event.cpu, RuntimeEvent{runtime}});
  }
}

bool RuntimeTracker::is_meeting_new_code() const {
  return std::ranges::any_of(
      jits_, [](const auto& entry) { return entry.second.runtime->clock().is_meeting_new_code(); });
}

void RuntimeTracker::on_code(int32_t pid, const MappingEvent& mapping) {
  if (!options_.is_wanted || !mapping.executable) return;
  const std::string_view name = base_name(without_deleted_suffix(mapping.path));
  if (python::is_interpreter_name(name)) return add_interpreter(pid, mapping);
  if (jits_.contains(pid) || !may_hold_jit(name)) return;
  const std::optional<LoadedBinary> binary = LoadedBinary::open(pid, mapping);
  std::unique_ptr<JitRuntime> runtime =
      binary ? open_jit(pid, name, *binary, options_.is_launched) : nullptr;
  if (!runtime) return;
  if (!LiveMemory(pid).copy(mapping.range.begin.value, 1).empty()) {
    jits_[pid] = {std::move(runtime)};
  } else if (errno == EPERM) {
    diagnostics_.note(fmt::format(
        "{} has native frames only: reading its memory needs the right to trace it.", name));
  }
}

void RuntimeTracker::add_interpreter(int32_t pid, const MappingEvent& mapping) {
  const std::optional<LoadedBinary> binary =
      interpreters_.contains(pid) ? std::nullopt : LoadedBinary::open(pid, mapping);
  if (!binary) return;
  const python::Interpreter found = find_interpreter(*binary);
  if (found.is_readable()) return set_interpreter(pid, found);
  if (found.runtime == 0) return;
  diagnostics_.note(fmt::format(
      "{} has native frames only: sonde reads those of CPython 3.{} to 3.{}, with the GIL.",
      printable(base_name(mapping.path)), python::kOldestMinor, python::kNewestMinor));
}

void RuntimeTracker::set_interpreter(int32_t pid, python::Interpreter interpreter) {
  const bool had_one = interpreters_.erase(pid) != 0;
  if (interpreter.is_readable()) interpreters_[pid] = interpreter;
  if (!had_one && !interpreter.is_readable()) return;
  for (const Watcher& watcher : watchers_) watcher(pid, interpreter);
}

uint64_t RuntimeTracker::thread_state_of(const python::Interpreter& interpreter, int32_t tid) {
  RemoteMemory memory(tid);
  python::FrameReader reader(interpreter, memory);
  KnownThread& known = threads_[tid];
  if (known.innermost_tid == 0) {
    const int32_t innermost = read_task_status(tid).value_or(TaskStatus()).innermost_pid;
    known.innermost_tid = innermost != 0 ? innermost : tid;
  }
  const auto is_its_own = [&](uint64_t thread_state) {
    constexpr uint64_t kTidInGlibc = kHostArch == Arch::kAarch64 ? 208 : 720;
    constexpr uint64_t kTidInMusl = kHostArch == Arch::kAarch64 ? 32 : 48;
    const uint64_t pthread = reader.pthread_of(thread_state);
    return reader.read<int32_t>(pthread + kTidInGlibc) == known.innermost_tid ||
           reader.read<int32_t>(pthread + kTidInMusl) == known.innermost_tid;
  };
  if (!is_its_own(known.thread_state)) known.thread_state = reader.find_thread_state(is_its_own);
  return known.thread_state;
}

std::string RuntimeTracker::read_frames(int32_t pid, int32_t tid) {
  constexpr size_t kLongestListBytes = 128 * kKiB;
  const auto interpreter = interpreters_.find(pid);
  const uint64_t state =
      interpreter != interpreters_.end() ? thread_state_of(interpreter->second, tid) : 0;
  if (state == 0) return {};
  RemoteMemory memory(tid);
  buffer_.resize(kLongestListBytes);
  const size_t size = python::FrameReader(interpreter->second, memory).write_list(state, buffer_);
  if (size == 0) threads_[tid].thread_state = 0;  // it may have gone on to another interpreter
  return buffer_.substr(0, size);
}

void RuntimeTracker::name_python_thread(const Event& event) {
  constexpr int64_t kLongestPauseNs = 2 * kNsPerSecond;
  const auto interpreter = interpreters_.find(event.pid);
  if (event.tid == event.pid || interpreter == interpreters_.end() ||
      interpreter->second.layout().locals == 0 ||
      event.time_ns < threads_[event.tid].next_name_ns) {
    return;
  }
  RemoteMemory memory(event.tid);
  const std::string name = python::ThreadNameReader(interpreter->second, memory)
                               .name_of(thread_state_of(interpreter->second, event.tid));
  // A program may rename a thread, and a read may miss while the thread runs.
  KnownThread& known = threads_[event.tid];
  known.name_pause_ns = std::min(known.name_pause_ns * 2, kLongestPauseNs);
  known.next_name_ns = event.time_ns + (name.empty() ? known.name_pause_ns : kLongestPauseNs);
  if (!name.empty()) {
    sink_.on_event({event.time_ns, event.pid, event.tid, event.cpu, NameEvent{name}});
  }
}

}  // namespace sonde
