#include "ingest/task_tracker.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sonde {
namespace {

// To its user, a fork and an exec are one process. A program that really ran before it called
// exec keeps a track, and a name, of its own.
constexpr size_t kFewestSamplesForOwnTrack = 10;

std::string name_until_known(int32_t pid) {
  return pid == 0 ? "swapper" : pid < 0 ? "[exited]" : fmt::format("[pid {}]", pid);
}

}  // namespace

ProcessState& TaskTracker::add_process(int32_t pid, std::string name, int64_t start_ns) {
  ProcessState& process = processes_.emplace_back();
  process.id = profile_.processes.add({pid, std::move(name), {start_ns}});
  process_by_pid_[pid] = &process;
  process.pid = pid;
  return process;
}

ThreadState& TaskTracker::add_thread(ProcessState& process, int32_t tid, std::string name,
                                     int64_t start_ns) {
  Process& owner = profile_.processes[process.id];
  ThreadState& thread = threads_.emplace_back();
  thread.id = profile_.threads.add({.process = process.id,
                                    .tid = tid,
                                    .name = std::move(name),
                                    .is_main = tid == owner.pid,
                                    .lifetime = {start_ns}});
  thread.process = &process;
  thread.cpu = CpuAccount(start_ns);
  ++process.live_threads;
  owner.lifetime.end_ns.reset();
  thread_by_tid_[tid] = &thread;
  recent_threads_[tid & (recent_threads_.size() - 1)] = {tid, &thread};
  return thread;
}

ProcessState& TaskTracker::process_of(const Event& event) {
  if (event.pid == kUnknownTask && event.tid > 0) return *thread_of(event).process;
  if (const auto found = process_by_pid_.find(event.pid); found != process_by_pid_.end()) {
    return *found->second;
  }
  ProcessState& process = add_process(event.pid, name_until_known(event.pid), event.time_ns);
  process.is_older_than_recording = true;
  return process;
}

ThreadState* TaskTracker::look_up_thread(int32_t tid) const {
  const auto found = thread_by_tid_.find(tid);
  if (found == thread_by_tid_.end()) return nullptr;
  recent_threads_[tid & (recent_threads_.size() - 1)] = {tid, found->second};
  return found->second;
}

ThreadState& TaskTracker::place_thread(const Event& event) {
  const bool has_pid = event.pid != kUnknownTask || event.tid <= 0;
  if (ThreadState* known = find_thread(event.tid)) {
    if (!has_pid || known->process->pid == event.pid) return *known;
    if (known->process_is_guessed) {
      move_to_process(*known, process_of(event));
      return *known;
    }
  }
  ProcessState& process = has_pid
                              ? process_of(event)
                              : add_process(event.tid, name_until_known(event.tid), event.time_ns);
  process.is_older_than_recording |= !has_pid;
  ThreadState& thread =
      add_thread(process, event.tid, profile_.processes[process.id].name, event.time_ns);
  thread.process_is_guessed = !has_pid;
  return thread;
}

ThreadState& TaskTracker::reuse_tid(int32_t tid, int64_t time_ns) {
  if (auto old = thread_by_tid_.extract(tid)) end_thread(*old.mapped(), time_ns);
  recent_threads_[tid & (recent_threads_.size() - 1)] = {};
  return thread_of({.time_ns = time_ns, .tid = tid});
}

void TaskTracker::suggest_name(ThreadState& thread, std::string_view name) {
  if (!thread.is_named) rename(thread, name);
}

void TaskTracker::rename(ThreadState& thread, std::string_view name) {
  Thread& named = profile_.threads[thread.id];
  if (name.empty() || (thread.is_named && named.name == name)) return;
  named.name = repair_utf8(name);
  if (named.is_main) profile_.processes[named.process].name = named.name;
  thread.is_named = true;
}

void TaskTracker::move_to_process(ThreadState& thread, ProcessState& process) {
  if (!thread.has_ended) {
    --thread.process->live_threads;
    ++process.live_threads;
  }
  thread.process = &process;
  thread.process_is_guessed = false;
  Thread& moved = profile_.threads[thread.id];
  moved.process = process.id;
  moved.is_main = moved.tid == profile_.processes[process.id].pid;
}

Survivors TaskTracker::continue_from(const TaskTracker& earlier, int64_t length_ns) {
  Survivors survivors;
  const auto survivor_of = [&](ProcessId id) {
    const auto found = survivors.processes.find(id);
    return found == survivors.processes.end() ? nullptr : found->second;
  };
  for (const ProcessState& old : earlier.processes_) {
    // The kernel's last samples of a task come without its ids.
    if (old.live_threads == 0 || old.pid < 0) continue;
    const Process& described = earlier.profile_.processes[old.id];
    ProcessState& state = add_process(old.pid, described.name, 0);
    state.arguments_in_name = old.arguments_in_name;
    state.forked_from = old.forked_from ? survivor_of(old.forked_from->id) : nullptr;
    state.code = old.code;
    state.is_older_than_recording = true;
    state.has_read_runtime = old.has_read_runtime;
    profile_.processes[state.id].program = described.program;
    profile_.processes[state.id].arguments = described.arguments;
    if (ProcessState* parent = survivor_of(described.parent)) adopt(*parent, state);
    survivors.processes[old.id] = &state;
  }
  for (const ThreadState& old : earlier.threads_) {
    const Thread& described = earlier.profile_.threads[old.id];
    ProcessState* process = survivor_of(old.process->id);
    if (old.has_ended || !process || earlier.find_thread(described.tid) != &old) continue;
    ThreadState& state = add_thread(*process, described.tid, described.name, 0);
    state.is_named = old.is_named;
    state.process_is_guessed = old.process_is_guessed;
    state.minor_fault_total = old.minor_fault_total;
    state.cpu = old.cpu;
    state.cpu.move_back(length_ns);
    survivors.threads[old.id] = &state;
  }
  return survivors;
}

void TaskTracker::join_guessed_processes() {
  for (ThreadState& thread : threads_) {
    if (thread.process_is_guessed && thread.shares_memory_with) {
      move_to_process(thread, *thread.shares_memory_with);
    }
  }
}

void TaskTracker::adopt(ProcessState& parent, const ProcessState& child) {
  Process& process = profile_.processes[child.id];
  if (process.parent || parent.id >= child.id) return;
  process.parent = parent.id;
  parent.has_children = true;
}

// A trace may report a new task twice, and only task_newtask says whether it is a thread.
void TaskTracker::on_fork_without_pids(const Event& event, const ForkEvent& fork) {
  const ThreadState* known = find_thread(event.tid);
  if (event.tid <= 0 || (known && !known->has_ended && profile_.threads[known->id].spans.empty())) {
    return;
  }
  const ThreadState& parent = thread_of({.time_ns = event.time_ns, .tid = fork.parent_tid});
  ThreadState& child = reuse_tid(event.tid, event.time_ns);
  child.process->is_older_than_recording = false;
  fork.is_thread ? move_to_process(child, *parent.process) : adopt(*parent.process, *child.process);
}

void TaskTracker::on_fork(const Event& event, const ForkEvent& fork) {
  if (event.pid == kUnknownTask) return on_fork_without_pids(event, fork);
  ThreadState* known = find_thread(event.tid);
  const bool is_known = known && !known->has_ended;
  // A task that starts during an attach is both found in /proc and reported by the kernel.
  if (fork.already_running || (is_known && profile_.threads[known->id].lifetime.start_ns == 0 &&
                               profile_.threads[known->id].samples.empty())) {
    const ThreadState& child = thread_of(event);
    const auto parent = process_by_pid_.find(fork.parent_pid);
    if (parent != process_by_pid_.end()) adopt(*parent->second, *child.process);
    return;
  }
  if (is_known) end_thread(*known, event.time_ns);  // its exit was lost

  const ThreadState& parent = thread_of({.pid = fork.parent_pid, .tid = fork.parent_tid});
  const std::string name = profile_.threads[parent.id].name;
  ProcessState* process = parent.process;
  if (event.pid != fork.parent_pid) {
    process = &add_process(event.pid, name, event.time_ns);
    process->code = parent.process->code;
    process->forked_from = parent.process;
    adopt(*parent.process, *process);
  }
  add_thread(*process, event.tid, name, event.time_ns).is_named = parent.is_named;
}

void TaskTracker::on_name(const Event& event, const NameEvent& name) {
  if (name.by_exec) on_exec(event);
  ThreadState& state = thread_of(event);
  state.is_named = true;
  Thread& thread = profile_.threads[state.id];
  thread.name = repair_utf8(name.name);
  if (!thread.is_main) return;
  note_program(*state.process, name, event.time_ns);
  std::string& arguments = state.process->arguments_in_name;
  if (name.by_exec || !name.arguments.empty()) arguments.clear();
  for (size_t i = 1; i < name.arguments.size() && i <= options_.arguments_in_name; ++i) {
    arguments += ' ' + repair_utf8(name.arguments[i]);
  }
  thread.name += arguments;
  profile_.processes[thread.process].name = thread.name;
}

void TaskTracker::note_program(ProcessState& state, const NameEvent& name, int64_t time_ns) {
  Process& process = profile_.processes[state.id];
  if (name.is_copy_by_fork) return;
  if (!name.by_exec && (name.arguments.empty() || !process.program.empty())) return;
  if (name.by_exec && std::exchange(state.has_children, false)) {
    process.former_programs.push_back({std::max<int64_t>(time_ns - process.lifetime.start_ns, 0),
                                       process.program, process.arguments});
  }
  commands_.on_program(state.id, name);
}

void TaskTracker::on_exec(const Event& event) {
  ProcessState& old = process_of(event);
  ThreadState& main_thread = thread_of(event);
  old.is_older_than_recording = false;
  main_thread.shares_memory_with = nullptr;
  if (old.sample_count < kFewestSamplesForOwnTrack && old.live_threads == 1 &&
      !main_thread.has_ended && old.generated_frames.empty() && !old.has_own_heap) {
    old.code.clear();
    old.forked_from = nullptr;
    return;
  }
  // The thread that called exec takes over the main thread's id, and reports no exit of its own.
  const ThreadState* caller = &main_thread;
  end_thread(main_thread, event.time_ns);
  for (auto thread = threads_.rbegin(); old.live_threads > 0; ++thread) {
    if (thread->process != &old || thread->has_ended) continue;
    caller = &*thread;
    end_thread(*thread, event.time_ns);
  }
  ProcessState& fresh = add_process(event.tid, "", event.time_ns);
  adopt(old, fresh);
  profile_.processes[fresh.id].replaced_parent = true;
  add_thread(fresh, event.tid, "", event.time_ns).minor_fault_total = caller->minor_fault_total;
}

void TaskTracker::on_exit(const Event& event) {
  if (ThreadState* thread = find_thread(event.tid)) end_thread(*thread, event.time_ns);
}

void TaskTracker::end_thread(ThreadState& thread, int64_t time_ns) {
  if (std::exchange(thread.has_ended, true)) return;
  thread.memo = {};
  profile_.threads[thread.id].lifetime.end_ns = time_ns;
  if (--thread.process->live_threads == 0) {
    profile_.processes[thread.process->id].lifetime.end_ns = time_ns;
    commands_.on_exit(thread.process->id);
  }
}

}  // namespace sonde
