#include "ingest/task_tracker.h"

#include <fmt/core.h>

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
  thread.cpu.counted_until_ns = start_ns;
  ++process.live_threads;
  owner.lifetime.end_ns.reset();
  thread_by_tid_[tid] = &thread;
  return thread;
}

ProcessState& TaskTracker::process_of(const Event& event) {
  if (const auto found = process_by_pid_.find(event.pid); found != process_by_pid_.end()) {
    return *found->second;
  }
  ProcessState& process = add_process(event.pid, name_until_known(event.pid), event.time_ns);
  process.is_older_than_recording = true;
  return process;
}

ThreadState& TaskTracker::thread_of(const Event& event) {
  const auto found = thread_by_tid_.find(event.tid);
  if (found != thread_by_tid_.end() &&
      profile_.processes[found->second->process->id].pid == event.pid) {
    return *found->second;
  }
  ProcessState& process = process_of(event);
  return add_thread(process, event.tid, profile_.processes[process.id].name, event.time_ns);
}

void TaskTracker::on_fork(const Event& event, const ForkEvent& fork) {
  const auto known = thread_by_tid_.find(event.tid);
  const bool is_known = known != thread_by_tid_.end() && !known->second->has_ended;
  // A task that starts during an attach is both found in /proc and reported by the kernel.
  if (fork.already_running ||
      (is_known && profile_.threads[known->second->id].lifetime.start_ns == 0 &&
       profile_.threads[known->second->id].samples.empty())) {
    thread_of(event);
    return;
  }
  if (is_known) end_thread(*known->second, event.time_ns);  // its exit was lost

  const ThreadState& parent = thread_of({.pid = fork.parent_pid, .tid = fork.parent_tid});
  const std::string name = profile_.threads[parent.id].name;
  ProcessState* process = parent.process;
  if (event.pid != fork.parent_pid) {
    process = &add_process(event.pid, name, event.time_ns);
    process->code = parent.process->code;
    process->forked_from = parent.process;
  }
  add_thread(*process, event.tid, name, event.time_ns);
}

void TaskTracker::on_name(const Event& event, const NameEvent& name) {
  if (name.by_exec) on_exec(event);
  const ThreadState& state = thread_of(event);
  Thread& thread = profile_.threads[state.id];
  thread.name = repair_utf8(name.name);
  if (!thread.is_main) return;
  std::string& arguments = state.process->arguments_in_name;
  if (name.by_exec || !name.arguments.empty()) arguments.clear();
  for (size_t i = 1; i < name.arguments.size() && i <= arguments_in_name_; ++i) {
    arguments += ' ' + repair_utf8(name.arguments[i]);
  }
  thread.name += arguments;
  profile_.processes[thread.process].name = thread.name;
}

void TaskTracker::on_exec(const Event& event) {
  ProcessState& old = process_of(event);
  ThreadState& main_thread = thread_of(event);
  old.is_older_than_recording = false;
  if (old.sample_count < kFewestSamplesForOwnTrack && old.live_threads == 1 &&
      !main_thread.has_ended && old.generated_frames.empty()) {
    old.code.clear();
    old.forked_from = nullptr;
    return;
  }
  // The thread that called exec takes over the main thread's id, and reports no exit of its own.
  end_thread(main_thread, event.time_ns);
  for (auto thread = threads_.rbegin(); old.live_threads > 0; ++thread) {
    if (thread->process == &old) end_thread(*thread, event.time_ns);
  }
  add_thread(add_process(event.pid, "", event.time_ns), event.tid, "", event.time_ns);
}

void TaskTracker::on_exit(const Event& event) {
  if (const auto found = thread_by_tid_.find(event.tid); found != thread_by_tid_.end()) {
    end_thread(*found->second, event.time_ns);
  }
}

void TaskTracker::end_thread(ThreadState& thread, int64_t time_ns) {
  if (std::exchange(thread.has_ended, true)) return;
  thread.memo = {};
  profile_.threads[thread.id].lifetime.end_ns = time_ns;
  if (--thread.process->live_threads == 0) {
    profile_.processes[thread.process->id].lifetime.end_ns = time_ns;
  }
}

}  // namespace sonde
