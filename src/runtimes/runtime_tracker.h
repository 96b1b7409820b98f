#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/hash_map.h"
#include "event/event.h"
#include "runtimes/jit_runtime.h"
#include "runtimes/python/interpreter.h"

namespace sonde {

// Whether the file is a Python, or a script for one, as far as names tell.
bool starts_interpreter(const std::string& path);

// Passes a live source's events on, and learns from them which processes run a language's runtime.
class RuntimeTracker final : public EventSink {
 public:
  struct Options {
    bool is_wanted = true;  // else it finds none
    bool is_launched = false;
  };
  // The interpreter is empty if the process no longer has one.
  using Watcher = std::function<void(int32_t pid, const python::Interpreter&)>;

  RuntimeTracker(Options options, EventSink& sink, Diagnostics& diagnostics)
      : options_(options), sink_(sink), diagnostics_(diagnostics) {}

  void begin(const SourceInfo& info) override { sink_.begin(info); }
  void on_event(const Event& event) override;

  void add_watcher(Watcher watcher) { watchers_.push_back(std::move(watcher)); }
  bool has_interpreter(int32_t pid) const { return interpreters_.contains(pid); }
  // While it is, samples should come with as little delay as can be.
  bool is_meeting_new_code() const;
  // The frames of a thread that sleeps, as runtimes/frame_list.h has them. Empty if it has none.
  std::string read_frames(int32_t pid, int32_t tid);

 private:
  void on_code(int32_t pid, const MappingEvent& mapping);
  void prepare_jit(const Event& event);
  void name_python_thread(const Event& event);
  uint64_t thread_state_of(const python::Interpreter& interpreter, int32_t tid);
  void add_interpreter(int32_t pid, const MappingEvent& mapping);
  void set_interpreter(int32_t pid, python::Interpreter interpreter);

  struct KnownThread {
    int32_t innermost_tid = 0;
    uint64_t thread_state = 0;
    int64_t next_name_ns = 0;
    int64_t name_pause_ns = kNsPerMs;
  };

  struct Jit {
    std::shared_ptr<JitRuntime> runtime;
    JitRuntime::State state = JitRuntime::State::kStarting;
  };

  const Options options_;
  EventSink& sink_;
  Diagnostics& diagnostics_;
  std::vector<Watcher> watchers_;
  HashMap<int32_t, python::Interpreter> interpreters_;
  HashMap<int32_t, Jit> jits_;  // by pid
  HashMap<int32_t, KnownThread> threads_;
  std::string buffer_;
};

}  // namespace sonde
