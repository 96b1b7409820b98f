#pragma once

#include <array>
#include <deque>

#include "event/event.h"
#include "ingest/command_tracker.h"
#include "ingest/options.h"
#include "ingest/task_state.h"
#include "model/profile.h"

namespace sonde {

// Follows threads and processes through fork, exec and exit. Event times count from the start of
// the profile.
class TaskTracker {
 public:
  TaskTracker(Profile& profile, const IngestOptions& options)
      : profile_(profile), options_(options), commands_(profile, options.kept_arguments) {}

  // Each adds the task if it is new. An ended task stays until its id is reused, since the kernel
  // still samples it on its way out.
  ThreadState& thread_of(const Event& event) {
    ThreadState* known = find_thread(event.tid);
    return known && known->process->pid == event.pid ? *known : place_thread(event);
  }
  ProcessState& process_of(const Event& event);
  // Null if it is not known.
  ThreadState* find_thread(int32_t tid) const {
    const RecentThread& recent = recent_threads_[tid & (recent_threads_.size() - 1)];
    return recent.tid == tid && recent.thread ? recent.thread : look_up_thread(tid);
  }
  // For a thread that is seen again after its end.
  ThreadState& reuse_tid(int32_t tid, int64_t time_ns);
  // Counts only for a thread that has had no name of its own yet.
  void suggest_name(ThreadState& thread, std::string_view name);
  void rename(ThreadState& thread, std::string_view name);

  void on_fork(const Event& event, const ForkEvent& fork);
  void on_name(const Event& event, const NameEvent& name);
  void on_exit(const Event& event);
  // Adds the tasks that are alive at the end of the earlier window, which lasted `length_ns`.
  Survivors continue_from(const TaskTracker& earlier, int64_t length_ns);
  // Puts each thread whose process was guessed into the process whose memory it uses.
  void join_guessed_processes();

  const std::deque<ProcessState>& processes() const { return processes_; }
  std::deque<ThreadState>& threads() { return threads_; }

 private:
  struct RecentThread {
    int32_t tid = 0;
    ThreadState* thread = nullptr;
  };

  ThreadState* look_up_thread(int32_t tid) const;
  ThreadState& place_thread(const Event& event);
  ProcessState& add_process(int32_t pid, std::string name, int64_t start_ns);
  ThreadState& add_thread(ProcessState& process, int32_t tid, std::string name, int64_t start_ns);
  void end_thread(ThreadState& thread, int64_t time_ns);
  void on_exec(const Event& event);
  void note_program(ProcessState& state, const NameEvent& name, int64_t time_ns);
  void adopt(ProcessState& parent, const ProcessState& child);
  void move_to_process(ThreadState& thread, ProcessState& process);
  void on_fork_without_pids(const Event& event, const ForkEvent& fork);

  Profile& profile_;
  const IngestOptions& options_;
  CommandTracker commands_;
  std::deque<ProcessState> processes_;  // by ProcessId
  std::deque<ThreadState> threads_;     // by ThreadId
  HashMap<int32_t, ProcessState*> process_by_pid_;
  HashMap<int32_t, ThreadState*> thread_by_tid_;
  mutable std::array<RecentThread, 64> recent_threads_{};  // each event asks several times
};

}  // namespace sonde
