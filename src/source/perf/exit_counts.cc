#include "source/perf/exit_counts.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "source/perf/perf_syscall.h"

namespace sonde {
namespace {

// It shares our memory and sends no SIGCHLD, so it is quick and nothing else notices it.
void run_empty_child() {
  alignas(16) std::array<uint8_t, 16 * kKiB> stack;
  const int pid = clone([](void*) { return 0; }, stack.end(), CLONE_VM | CLONE_VFORK, nullptr);
  if (pid > 0) waitpid(pid, nullptr, __WALL);
}

}  // namespace

UniqueFd open_exit_counter(perf_event_attr attributes, int ring_fd) {
  attributes.inherit = attributes.inherit_stat = attributes.enable_on_exec = 1;
  UniqueFd fd = open_perf_event(attributes, 0, kAnyCpu);
  return fd && ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0 ? std::move(fd)
                                                                        : UniqueFd();
}

bool kernel_writes_exit_counts() {
  const perf_event_attr attributes = base_attributes(kDummyEvent);
  const UniqueFd ring = open_perf_event(attributes, 0, kAnyCpu);
  const size_t ring_bytes = 2 * static_cast<size_t>(getpagesize());
  void* pages = mmap(nullptr, ring_bytes, PROT_READ, MAP_SHARED, ring.get(), 0);
  if (pages == MAP_FAILED) return false;
  if (const UniqueFd counter = open_exit_counter(attributes, ring.get())) run_empty_child();
  const bool has_record = static_cast<const perf_event_mmap_page*>(pages)->data_head != 0;
  munmap(pages, ring_bytes);
  return has_record;
}

}  // namespace sonde
