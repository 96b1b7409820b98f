#include "source/perf/perf_syscall.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "os/machine.h"
#include "source/perf/registers.h"

namespace sonde {
namespace {

// It shares our memory and sends no SIGCHLD, so it is quick and nothing else notices it.
void run_empty_child() {
  alignas(16) std::array<uint8_t, 16 * kKiB> stack;
  const int pid = clone([](void*) { return 0; }, stack.end(), CLONE_VM | CLONE_VFORK, nullptr);
  if (pid > 0) waitpid(pid, nullptr, __WALL);
}

}  // namespace

perf_event_attr base_attributes(EventCode code) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = code.type;
  attributes.config = code.config;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

perf_event_attr stack_attributes(EventCode code, bool kernel_sampled) {
  perf_event_attr attributes = base_attributes(code);
  attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                           PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                           PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_id_all = 1;
  attributes.sample_regs_user = sampled_register_mask(this_machine().arch());
  attributes.exclude_kernel = !kernel_sampled;
  // Linux 7.3 refuses an ordinary user a call chain without this, even if the kernel is excluded.
  attributes.exclude_callchain_kernel = !kernel_sampled;
  return attributes;
}

UniqueFd open_perf_event(const perf_event_attr& attributes, int32_t tid, int cpu) {
  perf_event_attr copy = attributes;  // the kernel may write to it
  return UniqueFd(
      static_cast<int>(syscall(SYS_perf_event_open, &copy, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

UniqueFd open_exit_counter(perf_event_attr attributes, int cpu, int ring_fd) {
  attributes.inherit = attributes.inherit_stat = attributes.enable_on_exec = 1;
  // At a switch, the kernel may swap two threads' events, and then their counts by place in each
  // list. Pinned events are inherited first, and so have the same place in every thread.
  attributes.pinned = 1;
  UniqueFd fd = open_perf_event(attributes, 0, cpu);
  return fd && ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0 ? std::move(fd)
                                                                        : UniqueFd();
}

bool kernel_writes_exit_counts() {
  const perf_event_attr attributes = base_attributes(kDummyEvent);
  const int cpu = online_cpus().front();
  const UniqueFd ring = open_perf_event(attributes, 0, cpu);
  const size_t ring_bytes = 2 * static_cast<size_t>(getpagesize());
  void* pages = mmap(nullptr, ring_bytes, PROT_READ, MAP_SHARED, ring.get(), 0);
  if (pages == MAP_FAILED) return false;
  if (const UniqueFd counter = open_exit_counter(attributes, cpu, ring.get())) run_empty_child();
  const bool has_record = static_cast<const perf_event_mmap_page*>(pages)->data_head != 0;
  munmap(pages, ring_bytes);
  return has_record;
}

}  // namespace sonde
