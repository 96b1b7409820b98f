#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace sonde {

// Traces and stops one thread, until this is destroyed. If the thread is in a system call, that is
// cut short. If it does not come to a stop, it is let go only when the calling thread ends.
class ThreadStop {
 public:
  // It is stopped only if `may_stop()`, which is asked at the last moment.
  ThreadStop(int32_t tid, const std::function<bool()>& may_stop);
  ThreadStop(const ThreadStop&) = delete;
  ThreadStop& operator=(const ThreadStop&) = delete;
  ~ThreadStop();

  // The errno, if it may not be traced.
  int error() const { return error_; }
  // False if it has ended, or has stopped for a signal or for job control.
  bool is_ours() const { return is_ours_; }

 private:
  int32_t tid_;
  int error_ = 0;
  int signal_ = 0;
  bool is_stopped_ = false;
  bool is_ours_ = false;
};

// Why tracing failed with this errno, and the narrowest remedy, as a clause.
std::string explain_ptrace_denial(int error, bool is_own_child);
// Tries it on a child of ours. Returns 0, or the errno.
int try_ptrace();

}  // namespace sonde
