#pragma once

#include <map>

#include "source/poll/agent_injector.h"
#include "source/poll/polled_thread.h"
#include "source/poll/process_map.h"

namespace sonde {

// One process under the polling sampler, through all its execs. If the agent is preloaded there, it
// tells of each thread and exec. Otherwise they are found in /proc, a little later.
class PolledProcess {
 public:
  struct Exec {
    int64_t time_ns;
    std::string name;
    std::vector<std::string> arguments;
  };

  // What is known of the program that it runs now.
  struct Image {
    std::string name;
    uint64_t stack_start = 0;     // 0 until a look has seen it
    uint64_t entry_address = 0;   // of the agent; 0 until it reports
    uint64_t code_signature = 0;  // 0 unless the agent was preloaded
    // As /proc showed it. The agent in the new program may yet report the same exec.
    std::optional<Exec> found_exec;
    std::optional<Exec> announced_exec;  // of a program without the agent; it may yet fail
    ProcessMap map;
    int64_t map_checked_ns = 0;
    bool is_map_judged = false;  // for its use of io_uring
    bool has_reaped_children = false;
    int32_t entering_tid = 0;  // the last that was sent to the agent
    int64_t entering_since_ns = 0;
    bool cannot_be_entered = false;
  };

  PolledProcess(int32_t pid, PollingContext& context) : pid_(pid), context_(context) {}

  int32_t pid() const { return pid_; }
  Image& image() { return image_; }
  bool has_threads() const { return !threads_.empty(); }
  size_t running_thread_count() const;
  // Null if there is none.
  PolledThread* find_thread(int32_t tid);
  // For a tid of the process's own pid namespace. 0 if it is none of its threads.
  int32_t outer_tid(uint64_t pid_namespace, int32_t tid);

  // `start_ns` is when it began if it is new, or else the present.
  PolledThread& add_thread(int32_t tid, int64_t start_ns, bool is_new);
  void on_found_exec(Exec exec);
  // For the report of the agent that has started in the new program.
  void on_reported_exec(const Exec& exec);
  // Before a stack is unwound. `pc` is its innermost address, if that is to be code.
  void update_map(int64_t time_ns, const std::function<std::vector<MemoryMapping>()>& read,
                  std::optional<RuntimeAddress> pc);

  // The agent's records may overtake what a look finds, so acting on that waits until they are in.
  // Adds the processes that its threads have started to `children`.
  void look(int64_t now_ns, std::vector<int32_t>& children);
  void act_on_look();
  // For the end of the recording.
  void close();

  // Nothing unless some of its threads need the agent. Asking again waits until they have run more.
  std::optional<InjectionRequest> take_injection_request();
  // Notes that `tid`, unless 0, was sent to the agent after `since_ns`.
  void expect_entry(int32_t tid, int64_t since_ns);
  // Whether that thread's agent has long failed to report.
  bool has_entry_failed();

 private:
  void on_exec(const Exec& exec);
  void take_process_status(const PolledThread::Sighting& seen);
  void add_unknown_threads();
  // The thread on its way to the agent, or null.
  const PolledThread* entering_thread();

  int32_t pid_;
  PollingContext& context_;
  Image image_;
  std::map<int32_t, PolledThread> threads_;
  std::optional<uint64_t> pid_namespace_;
  int64_t next_memory_ns_ = 0;
  int64_t last_look_ns_ = 0;
  bool has_main_thread_ended_ = false;
  // What the last look found.
  bool has_unknown_threads_ = false;
  int mid_exec_look_count_ = 0;
  std::optional<std::string> unknown_image_name_;  // of a program that nobody has reported
};

// When a task that has just been found began, as far as the scheduler's sums tell.
int64_t estimate_start_ns(int32_t tid, int64_t earliest_ns);

}  // namespace sonde
