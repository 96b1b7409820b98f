#pragma once

#include <functional>
#include <map>

#include "base/diagnostics.h"
#include "event/event.h"
#include "source/poll/agent_link.h"

namespace sonde {

// Sees to it that each busy thread of an interpreter has the sampling agent, in a recording whose
// other events come from perf events.
class InterpreterAgents {
 public:
  // Throws if this machine cannot. With `samples_kernel`, ticks may also come in the kernel.
  InterpreterAgents(const std::vector<int32_t>& attached_pids, bool samples_kernel,
                    Diagnostics& diagnostics);
  ~InterpreterAgents();

  void add_settings(const std::string& path, std::vector<std::string>& settings) {
    link_.add_settings(path, settings);
  }
  // The interpreter is empty if the process no longer has one.
  void on_interpreter(int32_t pid, const python::Interpreter& interpreter);
  // For each event that no tick stands in for.
  void on_event(const Event& event);
  // Delivers the records of samples, with our own ids for their threads.
  void drain(const std::function<void(const AgentRecord&)>& deliver);
  // Gets the agent into one more thread, if one needs it.
  void look();

 private:
  struct Thread {
    int64_t bare_sample_count = 0;  // in user space, since its last tick or the last try
    int entry_count = 0;            // since its last tick
  };
  struct Process {
    uint64_t entry_address = 0;   // of the agent; 0 until that has spoken
    uint64_t code_signature = 0;  // 0 unless the agent was preloaded
    bool has_interpreter = false;
    bool has_new_code = false;
    bool cannot_be_entered = false;
    std::map<int32_t, Thread> threads;
  };

  // For a record from another pid namespace. False if it is of no known thread.
  bool translate_ids(RecordHeader& header);
  void on_injection(const InjectionResult& result);
  void start_injection(int32_t pid, Process& process);
  void give_up_on(int32_t pid, std::string_view obstacle);

  const bool is_attached_;
  const bool samples_kernel_;
  Diagnostics& diagnostics_;
  AgentLink link_;
  std::map<int32_t, Process> processes_;
  HashMap<std::pair<uint64_t, int32_t>, std::pair<int32_t, int32_t>> outer_ids_;  // pid and tid
};

}  // namespace sonde
