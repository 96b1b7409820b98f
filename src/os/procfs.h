#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "base/thread_states.h"

// What /proc says about tasks. A task can end at any moment, so missing files are no error.

namespace sonde {

struct TaskStatus {
  int32_t pid = 0;
  int32_t parent_pid = 0;
  bool is_zombie = false;
  std::string name;  // escaped
  int32_t tracer_pid = 0;
  int32_t innermost_pid = 0;  // in its own pid namespace
  bool is_running = false;    // or waiting for a CPU
  uint32_t effective_uid = 0;
  bool has_seccomp_filter = false;
  int32_t seccomp_filter_count = 0;  // also 0 before Linux 5.9
  int64_t voluntary_switches = 0;
  int64_t code_bytes = 0;
  int32_t thread_count = 0;
  uint64_t handled_signals = 0;  // bit 0 is signal 1
  uint64_t ignored_signals = 0;
  uint64_t blocked_signals = 0;
  MemoryBytes memory{};
  int64_t peak_resident_bytes = 0;  // 0 if it has no memory of its own

  // The main thread can end before the others.
  bool process_has_ended() const { return is_zombie && thread_count <= 1; }
  bool handles(int signal) const { return signal > 0 && (handled_signals >> (signal - 1) & 1); }
  bool blocks(int signal) const { return signal > 0 && (blocked_signals >> (signal - 1) & 1); }
  bool ignores(int signal) const { return signal > 0 && (ignored_signals >> (signal - 1) & 1); }
};
std::optional<TaskStatus> read_task_status(int32_t tid);
std::optional<std::string> read_task_name(int32_t tid);

// The `stat` file of one thread.
struct ThreadStat {
  std::string name;
  bool is_running = false;  // or waiting for a CPU
  bool is_zombie = false;
  bool is_interruptible = false;  // asleep, in the state S
  bool has_executed = false;      // since its fork
  int32_t last_cpu = 0;
  int64_t faults = 0;
  int64_t major_faults = 0;
  bool has_reaped_children = false;
  int64_t user_ns = 0;  // both in steps of 10 ms
  int64_t system_ns = 0;
  int64_t start_ns = 0;      // by CLOCK_BOOTTIME, in steps of 10 ms
  uint64_t stack_start = 0;  // it changes at an exec; 0 during one, and if we may not know it
};
std::optional<ThreadStat> read_thread_stat(int32_t pid, int32_t tid);

// The inode of one of the task's namespaces, such as "pid". 0 if we may not know it.
uint64_t namespace_of(int32_t tid, std::string_view kind);

// Whether it has ended and been waited for. This is far cheaper than failing to open its files.
bool task_is_gone(int32_t tid);
bool process_is_running(int32_t pid);
// A predicate that says why code of ours could not run in it, such as "is in another IPC
// namespace". Empty if nothing is known against it.
std::string_view obstacle_to_agents(const TaskStatus& status);
// The path of its executable. Empty if it has none, or we may not know it.
std::string read_program_link(int32_t pid);

// Of the file that the task has open as `fd`.
std::optional<struct stat> stat_descriptor(int32_t tid, int fd);
// Its path, or else such as "pipe:[1234]". Empty if there is none.
std::string read_descriptor_link(int32_t tid, int fd);

std::vector<int32_t> list_processes();
std::vector<int32_t> list_threads(int32_t pid);
// Those that this thread has started, and that nobody has waited for.
std::vector<int32_t> list_children(int32_t pid, int32_t tid);
// `roots`, and then their descendants, each once.
std::vector<int32_t> list_process_trees(const std::vector<int32_t>& roots);

std::vector<std::string> read_arguments(int32_t pid);

struct MemoryMapping {
  Range<RuntimeAddress> range;
  FileOffset file_offset;
  bool readable = false;
  bool executable = false;
  uint64_t inode = 0;
  std::string path;
};
std::vector<MemoryMapping> read_mappings(int32_t pid);
// A last line that is cut short is left out.
std::vector<MemoryMapping> parse_mappings(std::string_view text);

// Reads from a process that we may trace, without stopping it. Stops early at memory that is not
// mapped. Sets errno if it gets nothing.
Bytes read_process_memory(int32_t tid, uint64_t address, std::span<uint8_t> buffer);
// Does nothing where that is not allowed.
void write_process_byte(int32_t tid, uint64_t address, uint8_t value);

}  // namespace sonde
