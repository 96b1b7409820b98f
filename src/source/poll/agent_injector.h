#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "os/shared_segment.h"
#include "source/poll/entry_stub.h"

namespace sonde {

struct InjectionRequest {
  int32_t pid = 0;
  std::vector<int32_t> tids;   // any one will do; the first is the most likely to be running
  uint64_t entry_address = 0;  // 0 unless the process has the agent already
  bool is_attached = false;
  bool has_run_long = false;  // for longer than a program takes to load
};

struct InjectionResult {
  int32_t pid = 0;
  int64_t start_ns = 0;
  int32_t tid = 0;       // that is on its way to the agent; 0 if none was caught
  std::string obstacle;  // follows the program's name in a sentence; empty if it may be tried again
  bool has_met_system_call = false;
};

// Gets the sampling agent into threads that preloading did not reach: those of a static program, or
// of one that was running already. Each is traced for some microseconds, once.
class AgentInjector {
 public:
  AgentInjector(std::string library_path, const SharedSegment& channel)
      : library_path_(std::move(library_path)), channel_(channel) {}

  // Lets the processes of that user have the agent, and not only our own.
  void share_with(uint32_t uid);

  bool is_busy() const { return attempt_.valid(); }
  // Tries for some ticks of the kernel, in the background.
  void start(InjectionRequest request);
  // Nothing while it is still trying.
  std::optional<InjectionResult> take_result();
  void wait() const;

 private:
  void load_agent();
  std::string find_obstacle(const TaskStatus& status) const;
  // Nothing if injecting cannot work now. Sets `obstacle` if it never will.
  std::optional<AgentPlace> find_place(const InjectionRequest& request, const EntryStub& stub,
                                       std::string& obstacle);
  int64_t guess_tick_time_ns();
  InjectionResult attempt(const InjectionRequest& request);

  const std::string library_path_;
  const SharedSegment& channel_;
  std::optional<uint32_t> guest_uid_;
  std::optional<SharedSegment> code_;
  AgentPlace place_;
  std::vector<uint64_t> searched_code_;  // a pid, and the address and inode of each mapping
  std::vector<SyscallSite> found_sites_;
  std::optional<int64_t> proven_tick_time_ns_;
  std::future<InjectionResult> attempt_;  // last, since it uses the others until it is destroyed
};

}  // namespace sonde
