#include <sys/resource.h>

#include "agent/recorder_pool.h"

// A program that limits its own memory gets back what the agent took while there was no limit.

namespace sonde::agent {
namespace {

int after_setting(int resource, int result) {
  const bool is_of_memory = resource == RLIMIT_AS || resource == RLIMIT_DATA;
  if (result == 0 && is_of_memory && process.is_recording && !has_parents_memory()) {
    fit_recorders_to_limit();
  }
  return result;
}

}  // namespace

SONDE_HOOK(int, setrlimit, int resource, const void* limit) {
  return after_setting(resource, next_setrlimit(resource, limit));
}

SONDE_HOOK(int, setrlimit64, int resource, const void* limit) {
  return after_setting(resource, next_setrlimit64(resource, limit));
}

SONDE_HOOK(int, prlimit, pid_t pid, int resource, const void* limit, void* old_limit) {
  return after_setting(resource, next_prlimit(pid, resource, limit, old_limit));
}

SONDE_HOOK(int, prlimit64, pid_t pid, int resource, const void* limit, void* old_limit) {
  return after_setting(resource, next_prlimit64(pid, resource, limit, old_limit));
}

}  // namespace sonde::agent
