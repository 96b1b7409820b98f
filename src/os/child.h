#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "os/launching.h"
#include "os/signal_inbox.h"

namespace sonde {

struct Command {
  std::vector<std::string> arguments;
  std::vector<std::string> settings;  // "NAME=value", on top of our environment
  bool prints_to_stderr = false;      // because our stdout carries the profile
};

// A program that is forked and then held before its exec, so that recording can be set up first.
// If it is never released, it never runs.
class Child {
 public:
  Child(const Command& command, const SignalInbox& signals);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  int32_t pid() const { return pid_; }
  // Returns once the exec has happened. Throws LaunchError if it failed.
  void release();

  // Any thread may call these four. The two that send do nothing once it has been reaped.
  int32_t group() const;
  bool is_stopped() const;
  void send_signal(int number, std::optional<uint64_t> value = {}) const;
  // To the process group that it leads.
  void send_signal_to_group(int number) const;

  // Does not wait. Nothing while it runs. `on_end` is called while it is still a zombie.
  std::optional<Outcome> outcome(const std::function<void()>& on_end = {});

 private:
  std::string program_;
  int32_t pid_ = 0;
  int64_t bytes_before_exec_ = 0;
  UniqueFd channel_;  // a byte releases it; it answers with an errno, or by closing on exec
  mutable std::mutex reaping_mutex_;  // once it is reaped, its pid may be another process's
  std::optional<Outcome> outcome_;
};

}  // namespace sonde
