#include "source/poll/agent_injector.h"

#include <elf.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>

#include "agent/sampler/sample_channel.h"
#include "base/byte_reader.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "os/machine.h"
#include "os/tracee.h"
#include "source/poll/syscall_site_search.h"
#include "source/poll/tick_watch.h"

namespace sonde {
namespace {

std::string obstacle_of_denial(int error) {
  if (error == ESRCH || error == ENOENT || error == EWOULDBLOCK) return "";
  if (error == ENOEXEC) return fmt::format("is not an {} program", arch_name(kHostArch));
  return fmt::format("is one that sonde may not trace ({})", explain_ptrace_denial(error, false));
}

// The id of a recording's channel that the process has mapped, if that recording goes on.
std::optional<int> find_open_channel(const EntryStub& stub) {
  for (const MemoryMapping& mapping : stub.mappings()) {
    if (!mapping.path.starts_with("/SYSV") || mapping.executable) continue;
    alignas(SampleChannel) std::array<char, sizeof(SampleChannel)> copy{};
    stub.read(mapping.range.begin.value, copy.size()).copy(copy.data(), copy.size());
    const auto& channel = *reinterpret_cast<const SampleChannel*>(copy.data());
    if (channel.magic == kSampleChannelMagic && channel.is_open()) return mapping.inode;
  }
  return std::nullopt;
}

bool is_preloaded_agent(const MemoryMapping& mapping) {
  return mapping.executable && contains(mapping.path, kSamplerLibraryName);
}

// A debugger or the program may have changed a site.
std::vector<SyscallSite> patchable_sites(std::vector<SyscallSite> sites, const EntryStub& stub) {
  std::erase_if(sites, [&](const SyscallSite& site) {
    return !site.is_patchable(stub.read(site.address, site.kBytes + host::kSystemCall.size()));
  });
  return sites;
}

// An ignored SIGCHLD is dropped, unless the parent thread is traced: then it wakes another thread,
// whose wait may fail. A young child is the likeliest to end just then.
bool child_may_wake_another_thread(const TaskStatus& status, int32_t tid) {
  constexpr int64_t kYouthNs = 250 * kNsPerMs;
  if (status.thread_count == 1 || status.handles(SIGCHLD)) return false;
  const std::vector<int32_t> children = list_children(status.pid, tid);
  if (children.empty()) return false;
  const std::optional<ThreadStat> youngest = read_thread_stat(children.back(), children.back());
  return !youngest || clock_now_ns(CLOCK_BOOTTIME) - youngest->start_ns < kYouthNs;
}

}  // namespace

void AgentInjector::share_with(uint32_t uid) {
  guest_uid_ = uid;
  channel_.permit(uid, 0600);
}

// The agent's code starts the file. Its variables follow in memory, and begin as zeros.
void AgentInjector::load_agent() {
  const std::optional<std::string> file = read_file(library_path_);
  if (!file) fail("cannot read {}: {}", library_path_, errno_text());
  ByteReader reader(as_bytes(*file));
  const auto header = reader.read<Elf64_Ehdr>();
  reader.seek(header.e_phoff);
  size_t code_bytes = 0;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = reader.read<Elf64_Phdr>();
    if (segment.p_type != PT_LOAD) continue;
    if (!(segment.p_flags & PF_W)) code_bytes = segment.p_vaddr + segment.p_memsz;
    place_.memory_bytes = segment.p_vaddr + segment.p_memsz;
  }
  code_ = SharedSegment::create(code_bytes);
  code_->permit(geteuid(), 0555);
  file->copy(static_cast<char*>(code_->address()), code_bytes);
  place_.channel_id = channel_.id();
  place_.code_id = code_->id();
  place_.entry_address = header.e_entry;
}

void AgentInjector::start(InjectionRequest request) {
  if (!code_) load_agent();
  // A new thread each time, since only its end is sure to end the tracing.
  attempt_ = std::async(std::launch::async, &AgentInjector::attempt, this, std::move(request));
}

std::optional<InjectionResult> AgentInjector::take_result() {
  if (!is_busy() || attempt_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return std::nullopt;
  }
  return attempt_.get();
}

void AgentInjector::wait() const {
  if (is_busy()) attempt_.wait();
}

std::string AgentInjector::find_obstacle(const TaskStatus& status) const {
  const TaskStatus own = read_task_status(getpid()).value_or(TaskStatus());
  if (status.tracer_pid != 0) return "is being traced by another program";
  if (status.effective_uid != guest_uid_.value_or(own.effective_uid)) {
    return "is running as another user";
  }
  return std::string(obstacle_to_agents(status));
}

// Since Linux 6.4 the ticks come at the multiples of their period.
int64_t AgentInjector::guess_tick_time_ns() {
  if (kernel_is_at_least(6, 4)) return 0;
  return proven_tick_time_ns_ ? *proven_tick_time_ns_ : measure_tick_time_ns();
}

std::optional<AgentPlace> AgentInjector::find_place(const InjectionRequest& request,
                                                    const EntryStub& stub, std::string& obstacle) {
  constexpr size_t kComparedBytes = 4096;  // its headers, with its build id
  const std::string_view own_start(static_cast<const char*>(code_->address()), kComparedBytes);
  const auto place_at = [&](uint64_t start) -> std::optional<AgentPlace> {
    if (stub.read(start, kComparedBytes) != own_start) return std::nullopt;
    return AgentPlace{.channel_id = place_.channel_id,
                      .entry_address = start + place_.entry_address};
  };
  // The agent is gone if the process has called exec since the request.
  if (request.entry_address != 0) return place_at(request.entry_address - place_.entry_address);

  const std::optional<int> channel_id = find_open_channel(stub);
  if (channel_id && channel_id != place_.channel_id) {
    obstacle = "is being polled by another sonde";
    return std::nullopt;
  }
  // Reuse an agent that an earlier recording has left.
  for (const MemoryMapping& mapping : stub.mappings()) {
    const bool may_be_agent =
        is_preloaded_agent(mapping) || (mapping.executable && mapping.path.starts_with("/SYSV"));
    if (!may_be_agent || channel_id) continue;
    if (const std::optional<AgentPlace> place = place_at(mapping.range.begin.value)) {
      // A preloaded agent that has yet to start will speak for itself.
      return is_preloaded_agent(mapping) && !request.is_attached ? std::nullopt : place;
    }
  }
  if (std::ranges::any_of(stub.mappings(), is_preloaded_agent)) {
    if (request.has_run_long) {
      obstacle = "was started by a bare `clone`, or with a sampler of another release";
    }
    return std::nullopt;
  }
  // The search is cached: after computing for long, our thread would not be woken promptly.
  std::vector<uint64_t> code{static_cast<uint64_t>(request.pid)};
  for (const MemoryMapping& mapping : stub.mappings()) {
    if (mapping.executable) code.insert(code.end(), {mapping.range.begin.value, mapping.inode});
  }
  if (std::exchange(searched_code_, code) != code) {
    found_sites_ = find_syscall_sites(request.tids[0], stub.mappings());
  }
  AgentPlace place = place_;
  place.syscall_sites = patchable_sites(found_sites_, stub);
  return place;
}

InjectionResult AgentInjector::attempt(const InjectionRequest& request) {
  constexpr int kTicksPerAttempt = 6;
  InjectionResult result{request.pid, monotonic_now_ns()};
  const int32_t first_tid = request.tids[0];
  const std::optional<TaskStatus> status = read_task_status(first_tid);
  if (!status || !(result.obstacle = find_obstacle(*status)).empty()) return result;
  const std::optional<EntryStub> stub = EntryStub::open(first_tid);
  if (!stub) return {.pid = request.pid, .obstacle = obstacle_of_denial(errno)};

  const std::optional<AgentPlace> place = find_place(request, *stub, result.obstacle);
  if (!place) return result;
  const std::optional<ThreadStat> stat = read_thread_stat(request.pid, first_tid);
  if (!stat) return result;
  const int64_t tick_time_ns = guess_tick_time_ns();
  TickWatch watch(request.pid, request.tids, stat->last_cpu, tick_time_ns);
  for (int tick = 0; tick < kTicksPerAttempt; ++tick) {
    const std::optional<int32_t> tid = watch.catch_thread();
    if (!tid || child_may_wake_another_thread(*status, *tid)) continue;
    const ThreadStop stop(*tid, [&] { return watch.is_still_caught(); });
    proven_tick_time_ns_ = tick_time_ns;
    if (stop.error() != 0) {
      return {.pid = request.pid, .obstacle = obstacle_of_denial(stop.error())};
    }
    if (!stop.is_ours()) break;
    const Diversion diversion = stub->divert(*tid, *place, status->handled_signals);
    if (diversion == Diversion::kDone) result.tid = *tid;
    result.has_met_system_call = diversion == Diversion::kMetSystemCall;
    break;
  }
  return result;
}

}  // namespace sonde
