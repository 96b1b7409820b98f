#include "os/procfs.h"

#include <absl/strings/str_replace.h>
#include <dirent.h>
#include <fmt/format.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

std::vector<int32_t> list_numbered_entries(const std::string& path) {
  std::vector<int32_t> numbers;
  if (DIR* directory = opendir(path.c_str())) {
    while (const dirent* entry = readdir(directory)) {
      if (const auto number = parse_integer<int32_t>(entry->d_name)) numbers.push_back(*number);
    }
    closedir(directory);
  }
  return numbers;
}

std::string read_task_file(int32_t tid, std::string_view name) {
  const UniqueFd file(open(fmt::format("/proc/{}/{}", tid, name).c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_to_end(file.get()).value_or("") : "";
}

MemoryMapping parse_mapping(std::string_view line) {
  const auto hex = [](std::string_view text) {
    return parse_integer<uint64_t>(text, 16).value_or(0);
  };
  MemoryMapping mapping;
  mapping.range.begin = {hex(trim(take_until(line, '-')))};
  mapping.range.end = {hex(take_word(line))};
  const std::string_view permissions = take_word(line);
  mapping.readable = contains(permissions, "r");
  mapping.executable = contains(permissions, "x");
  mapping.file_offset = {hex(take_word(line))};
  take_word(line);  // the device
  mapping.inode = parse_integer<uint64_t>(take_word(line)).value_or(0);
  mapping.path = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  absl::StrReplaceAll({{"\\012", "\n"}}, &mapping.path);
  return mapping;
}

}  // namespace

std::optional<TaskStatus> read_task_status(int32_t tid) {
  TaskStatus status;
  for_each_line(read_task_file(tid, "status"), [&](std::string_view line) {
    const std::string_view key = take_until(line, ':');
    if (key == "Name") status.name = trim(line);
    const std::string_view value = take_word(line);
    const int64_t number = parse_integer<int64_t>(value).value_or(0);
    if (key == "State") {
      status.is_zombie = value == "Z";
      status.is_running = value == "R";
    }
    if (key == "NSpid") {
      const std::string_view last =
          line.empty() ? value : line.substr(line.find_last_of(" \t") + 1);
      status.innermost_pid = parse_integer<int32_t>(last).value_or(0);
    }
    if (key == "TracerPid") status.tracer_pid = number;
    if (key == "Seccomp") status.has_seccomp_filter = number != 0;
    if (key == "Seccomp_filters") status.seccomp_filter_count = number;
    if (key == "Uid") status.effective_uid = parse_integer<uint32_t>(take_word(line)).value_or(0);
    if (key == "SigBlk") status.blocked_signals = parse_integer<uint64_t>(value, 16).value_or(0);
    if (key == "voluntary_ctxt_switches") status.voluntary_switches = number;
    if (key == "VmExe" || key == "VmLib") status.code_bytes += number * 1024;
    if (key == "SigIgn") status.ignored_signals = parse_integer<uint64_t>(value, 16).value_or(0);
    if (key == "Tgid") status.pid = number;
    if (key == "PPid") status.parent_pid = number;
    if (key == "Threads") status.thread_count = number;
    if (key == "SigCgt") status.handled_signals = parse_integer<uint64_t>(value, 16).value_or(0);
    if (key == "VmHWM") status.peak_resident_bytes = number * 1024;
    if (key == "RssFile") status.memory[kFileMemory] = number * 1024;
    if (key == "RssAnon") status.memory[kAnonymousMemory] = number * 1024;
    if (key == "RssShmem") status.memory[kSharedMemory] = number * 1024;
    if (key == "VmSwap") status.memory[kSwapMemory] = number * 1024;
  });
  return status.pid == 0 ? std::nullopt : std::optional(status);
}

// Unlike `status`, this file does not escape the name.
std::optional<std::string> read_task_name(int32_t tid) {
  std::string name = read_task_file(tid, "comm");
  if (name.empty()) return std::nullopt;
  name.pop_back();  // the newline
  return name;
}

std::optional<ThreadStat> read_thread_stat(int32_t pid, int32_t tid) {
  constexpr int64_t kForkedWithoutExec = 0x40;
  constexpr int64_t kClockTickNs = 10 * kNsPerMs;
  const std::string text = read_task_file(pid, fmt::format("task/{}/stat", tid));
  // The name may hold anything.
  const size_t name_begin = text.find('(') + 1;
  const size_t name_end = text.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  std::string_view rest = trim(std::string_view(text).substr(name_end + 1));
  const std::string_view state = take_word(rest);
  std::array<int64_t, 40> fields{};  // as proc(5) numbers them
  for (int64_t& field : std::span(fields).subspan(4)) {
    field = parse_integer<int64_t>(take_word(rest)).value_or(0);
  }
  return ThreadStat{.name = text.substr(name_begin, name_end - name_begin),
                    .is_running = state == "R",
                    .is_zombie = state == "Z" || state == "X",
                    .is_interruptible = state == "S",
                    .has_executed = !(fields[9] & kForkedWithoutExec),
                    .last_cpu = static_cast<int32_t>(fields[39]),
                    .faults = fields[10] + fields[12],
                    .major_faults = fields[12],
                    .has_reaped_children = fields[11] != 0,
                    .user_ns = fields[14] * kClockTickNs,
                    .system_ns = fields[15] * kClockTickNs,
                    .start_ns = fields[22] * kClockTickNs,
                    .stack_start = static_cast<uint64_t>(fields[28])};
}

uint64_t namespace_of(int32_t tid, std::string_view kind) {
  struct stat link {};
  return stat(fmt::format("/proc/{}/ns/{}", tid, kind).c_str(), &link) == 0 ? link.st_ino : 0;
}

bool task_is_gone(int32_t tid) { return kill(tid, 0) != 0 && errno == ESRCH; }

std::string_view obstacle_to_agents(const TaskStatus& status) {
  const TaskStatus own = read_task_status(getpid()).value_or(TaskStatus());
  if (status.has_seccomp_filter != own.has_seccomp_filter
          ? status.has_seccomp_filter
          : status.seccomp_filter_count > own.seccomp_filter_count) {
    return "has a seccomp filter of its own, which might kill it for the agent's system calls";
  }
  const uint64_t ipc_namespace = namespace_of(status.pid, "ipc");
  const bool is_apart = ipc_namespace != 0 && ipc_namespace != namespace_of(own.pid, "ipc");
  return is_apart ? "is in another IPC namespace" : "";
}

std::string read_program_link(int32_t pid) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
}

bool process_is_running(int32_t pid) {
  const std::optional<TaskStatus> status = read_task_status(pid);
  return status && !status->process_has_ended();
}

std::optional<struct stat> stat_descriptor(int32_t tid, int fd) {
  struct stat status {};
  if (stat(fmt::format("/proc/{}/fd/{}", tid, fd).c_str(), &status) != 0) return std::nullopt;
  return status;
}

std::string read_descriptor_link(int32_t tid, int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", tid, fd), ignored);
}

std::vector<int32_t> list_processes() { return list_numbered_entries("/proc"); }

std::vector<int32_t> list_threads(int32_t pid) {
  return list_numbered_entries(fmt::format("/proc/{}/task", pid));
}

std::vector<int32_t> list_children(int32_t pid, int32_t tid) {
  const std::string text = read_task_file(pid, fmt::format("task/{}/children", tid));
  std::vector<int32_t> children;
  for (std::string_view rest = text; const auto child = parse_integer<int32_t>(take_word(rest));) {
    children.push_back(*child);
  }
  return children;
}

std::vector<int32_t> list_process_trees(const std::vector<int32_t>& roots) {
  std::map<int32_t, std::vector<int32_t>> children;
  for (const int32_t pid : list_processes()) {
    if (const auto status = read_task_status(pid)) children[status->parent_pid].push_back(pid);
  }
  std::vector<int32_t> found;
  const auto add_new = [&](const std::vector<int32_t>& pids) {
    for (const int32_t pid : pids) {
      if (std::ranges::find(found, pid) == found.end()) found.push_back(pid);
    }
  };
  add_new(roots);
  for (size_t next = 0; next < found.size();) add_new(children[found[next++]]);
  return found;
}

std::vector<std::string> read_arguments(int32_t pid) {
  const std::string text = read_task_file(pid, "cmdline");
  std::vector<std::string> arguments;
  for (std::string_view rest = text; !rest.empty();) arguments.emplace_back(take_until(rest, '\0'));
  return arguments;
}

// A path may end in white space, so lines are not trimmed.
std::vector<MemoryMapping> parse_mappings(std::string_view text) {
  std::vector<MemoryMapping> mappings;
  while (contains(text, "\n")) mappings.push_back(parse_mapping(take_until(text, '\n')));
  return mappings;
}

// A main thread that has ended shows no mappings, but the others still do.
std::vector<MemoryMapping> read_mappings(int32_t pid) {
  std::vector<MemoryMapping> mappings;
  for (const int32_t tid : list_threads(pid)) {
    mappings = parse_mappings(read_task_file(tid, "maps"));
    if (!mappings.empty()) break;
  }
  return mappings;
}

Bytes read_process_memory(int32_t tid, uint64_t address, std::span<uint8_t> buffer) {
  const iovec local{buffer.data(), buffer.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process.
  const iovec remote{reinterpret_cast<void*>(address), buffer.size()};
  ssize_t size = process_vm_readv(tid, &local, 1, &remote, 1, 0);
  // Some sandboxes deny that call, and allow the same through a file.
  if (const int error = errno; size < 0 && (error == EPERM || error == ENOSYS)) {
    const UniqueFd file(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDONLY | O_CLOEXEC));
    size = file ? pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(address)) : -1;
    errno = error;
  }
  return buffer.first(std::max<ssize_t>(size, 0));
}

void write_process_byte(int32_t tid, uint64_t address, uint8_t value) {
  const UniqueFd file(open(fmt::format("/proc/{}/mem", tid).c_str(), O_WRONLY | O_CLOEXEC));
  std::ignore = pwrite(file.get(), &value, 1, static_cast<off_t>(address));
}

}  // namespace sonde
