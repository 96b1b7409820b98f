#include "source/poll/poll_source.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "os/machine.h"
#include "os/own_resources.h"
#include "os/tracee.h"
#include "source/poll/tick_watch.h"
#include "source/proc/live_stack_reader.h"
#include "source/proc/running_processes.h"

namespace sonde {
namespace {

int64_t interval_ns_of(double rate_hz) {
  constexpr double kHighestRateHz = 5000;
  return std::llround(kNsPerSecond / std::min(rate_hz, kHighestRateHz));
}

}  // namespace

int64_t pause_between_looks_ns(int64_t usual_ns, int64_t cost_ns, size_t running_thread_count,
                               size_t cpu_count) {
  constexpr int64_t kLongestPauseNs = 32'000'000;  // the channel has room for that many samples
  const int64_t factor =
      running_thread_count < cpu_count ? 2 : std::max<int64_t>(2, 200 / cpu_count);
  return std::max(usual_ns, std::min(factor * cost_ns, kLongestPauseNs));
}

PollSource::PollSource(const PollingRequest& request, RuntimeTracker& sink,
                       Diagnostics& diagnostics)
    : sink_(sink),
      diagnostics_(diagnostics),
      look_interval_ns_(interval_ns_of(request.rate_hz)),
      sleepers_(kHostArch, observations_, diagnostics,
                {.read_runtime_frames = std::bind_front(&RuntimeTracker::read_frames, &sink)}),
      context_{sink, sleepers_, kernel_tick_ns(), std::max(look_interval_ns_, kernel_tick_ns()),
               request.counts_faults},
      link_(context_.interval_ns, request.stack_bytes) {
  sink.add_watcher([this](int32_t pid, const python::Interpreter& interpreter) {
    link_.inbox.announce(pid, interpreter);
    if (interpreter.is_readable()) sleepers_.look_again_at(pid);
  });
  if (request.rate_hz > kDefaultRateHz && look_interval_ns_ < context_.tick_ns) {
    diagnostics.note(fmt::format(
        "Sampled at {} Hz, not {:.0f}: the polling sampler gets one sample for each tick of the "
        "kernel's clock.",
        kNsPerSecond / context_.tick_ns, request.rate_hz));
  }
  sink_.begin(
      recorded_here({.sampler = std::string(kPollingSampler),
                     .events = {{"cpu-time", SampledEvent::CpuTime::kPeriod, context_.interval_ns}},
                     .has_switches = true,
                     .counts_faults = request.counts_faults,
                     .counts_major_faults = request.counts_faults,
                     .has_rough_switches = true,
                     .has_kernel_time_in_callers = true,
                     .live_stacks = std::make_shared<LiveStackReader>()}));
}

// The child is polled only after its exec: until then it is our copy.
void PollSource::follow_from_exec(int32_t pid) {
  request_prompt_wakeups();
  launched_pid_ = pid;
  launch_ns_ = last_look_ns_ = monotonic_now_ns();
  next_look_ns_ = launch_ns_ + look_interval_ns_;
}

void PollSource::prepare_to_attach(const std::vector<int32_t>& pids) {
  if (const int error = try_ptrace()) {
    fail("cannot attach to process {}: {}", pids[0], explain_ptrace_denial(error, true));
  }
  for (const int32_t pid : pids) {
    const std::vector<int32_t> tids = list_threads(pid);
    if (!tids.empty() && !EntryStub::open(tids.back()) && (errno == EACCES || errno == EPERM)) {
      fail("cannot attach to process {}: {}", pid, explain_ptrace_denial(errno, false));
    }
  }
  link_.share_with_user_of(pids);
}

void PollSource::start_attached(const std::vector<int32_t>& pids) {
  request_prompt_wakeups();
  is_attached_ = true;
  last_look_ns_ = monotonic_now_ns();
  for (const int32_t pid : list_process_trees(pids)) {
    if (pid == getpid() || !process_is_running(pid)) continue;
    describe_running_processes({pid}, sink_);
    PolledProcess& process = processes_.try_emplace(pid, pid, context_).first->second;
    process.image().name = read_task_name(pid).value_or("");
    for (const int32_t tid : list_threads(pid)) process.add_thread(tid, monotonic_now_ns(), false);
  }
}

void PollSource::wait_and_deliver(int wake_fd, int timeout_ms) {
  // The caller is about to wait for a process that has ended, and then its figures are gone.
  if (timeout_ms == 0) return look(INT64_MAX);
  const int64_t wait_ns =
      std::clamp<int64_t>(next_look_ns_ - monotonic_now_ns(), 0, timeout_ms * kNsPerMs);
  const timespec timeout{wait_ns / kNsPerSecond, wait_ns % kNsPerSecond};
  pollfd watched{wake_fd, POLLIN};
  ppoll(&watched, 1, &timeout, nullptr);
  const int64_t now_ns = monotonic_now_ns();
  if (now_ns < next_look_ns_) return;
  look(now_ns);
  keep_injecting();
  next_look_ns_ = now_ns + next_pause_ns();
}

int64_t PollSource::next_pause_ns() {
  const int64_t own_cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
  // A look that opens a file or saves the progress is no measure of the others.
  look_cost_ns_ = (3 * look_cost_ns_ + std::min(own_cpu_ns - own_cpu_ns_, 2 * look_cost_ns_)) / 4;
  own_cpu_ns_ = own_cpu_ns;
  size_t running_count = 0;
  // Threads that have yet to get a timer go first.
  if (!link_.injector.is_busy()) {
    for (const auto& [pid, process] : processes_) running_count += process.running_thread_count();
  }
  const int64_t pause_ns =
      pause_between_looks_ns(look_interval_ns_, look_cost_ns_, running_count, cpu_count_);
  longest_pause_ns_ = std::max(longest_pause_ns_, pause_ns);
  // Uneven, so that it cannot fall into step with the program.
  return std::uniform_int_distribution<int64_t>(pause_ns * 3 / 4, pause_ns * 5 / 4)(jitter_);
}

void PollSource::look(int64_t due_by_ns) {
  const auto drain = [&] { link_.inbox.drain([&](AgentRecord& record) { on_record(record); }); };
  drain();
  const int64_t now_ns = monotonic_now_ns();
  // A parent that sleeps on is not asked for its children again.
  std::vector<int32_t> children = std::exchange(children_in_exec_, {});
  for (auto& [pid, process] : processes_) process.look(std::max(now_ns, due_by_ns), children);
  sleepers_.look();
  observations_.deliver_until(INT64_MAX, sink_);
  drain();
  if (launched_pid_ != 0) children.push_back(launched_pid_);
  for (const int32_t pid : children) add_found_process(pid);
  for (auto& [pid, process] : processes_) {
    process.act_on_look();
    judge_code(process);
    const PolledProcess::Image& image = process.image();
    if (image.has_reaped_children && image.code_signature == 0) parent_without_hooks_ = image.name;
  }
  std::erase_if(processes_, [](const auto& entry) {
    return !entry.second.has_threads() && task_is_gone(entry.first);
  });
  last_look_ns_ = now_ns;
}

PolledProcess& PollSource::add_process(int32_t pid, int32_t parent_pid, int64_t start_ns) {
  if (pid == launched_pid_) {
    launched_pid_ = 0;
    start_ns = launch_ns_;
  } else if (const auto parent = processes_.find(parent_pid);
             parent != processes_.end() && parent->second.find_thread(parent_pid)) {
    sink_.on_event({start_ns, pid, pid, kUnknownCpu, ForkEvent{parent_pid, parent_pid}});
  }
  processes_.erase(pid);
  PolledProcess& process = processes_.try_emplace(pid, pid, context_).first->second;
  process.add_thread(pid, start_ns, true);
  return process;
}

void PollSource::add_found_process(int32_t pid) {
  if (processes_.contains(pid) || pid == getpid()) return;
  const std::optional<TaskStatus> status = read_task_status(pid);
  const std::optional<ThreadStat> stat = read_thread_stat(pid, pid);
  if (!status || !stat) return;
  const std::vector<std::string> arguments = read_arguments(pid);
  if (arguments.empty() && !stat->is_zombie) {
    if (std::ranges::count(children_in_exec_, pid) == 0) children_in_exec_.push_back(pid);
    return;
  }
  const int64_t start_ns = estimate_start_ns(pid, last_look_ns_);
  const bool is_launched = pid == launched_pid_;
  PolledProcess& process = add_process(pid, status->parent_pid, start_ns);
  if (stat->has_executed) {
    process.on_found_exec({is_launched ? launch_ns_ : start_ns, stat->name, arguments});
  }
  process.image().name = stat->name;
  process.image().stack_start = stat->stack_start;
}

bool PollSource::translate_ids(RecordHeader& header) {
  for (auto& [pid, process] : processes_) {
    if (const int32_t tid = process.outer_tid(header.pid_namespace, header.tid)) {
      header.pid = pid;
      header.tid = tid;
      return true;
    }
  }
  return false;
}

void PollSource::on_record(AgentRecord& record) {
  RecordHeader header = record.header;
  if (header.pid_namespace != 0 && !translate_ids(header)) return;
  if (header.pid <= 0 || header.tid <= 0 || header.cpu_ns < 0) {
    return diagnostics_.count(Damage::kBadRecords);
  }
  // An attached program may be another user's, who must not choose which processes we follow.
  if (header.kind == RecordKind::kImage) return is_attached_ ? void() : on_image(header, record);
  const auto found = processes_.find(header.pid);
  if (found == processes_.end() || !found->second.has_threads()) return;
  PolledProcess& process = found->second;
  PolledThread* thread = process.find_thread(header.tid);
  if (!thread && header.tid != header.pid) {
    thread = &process.add_thread(header.tid, header.time_ns - header.cpu_ns, true);
  }
  if (!thread) return;
  switch (header.kind) {
    case RecordKind::kThread:
      process.image().entry_address = take_fields<ThreadRecord>(record.content).entry_address;
      return thread->on_timer_start(header, covers_kernel_time(process));
    case RecordKind::kSample: return on_sample(process, *thread, record);
    case RecordKind::kUsage:
      return thread->on_usage(header, take_fields<UsageRecord>(record.content));
    case RecordKind::kExecFailure: return process.image().announced_exec.reset();
    case RecordKind::kMappings: return;  // `on_sample` has peeked at it already
    default: diagnostics_.count(Damage::kBadRecords);
  }
}

void PollSource::on_image(const RecordHeader& header, AgentRecord& record) {
  const auto image = take_fields<ImageRecord>(record.content);
  const auto known = processes_.find(header.pid);
  const bool is_known = known != processes_.end() && known->second.has_threads();
  const int64_t start_ns = std::max(header.time_ns - header.cpu_ns, launch_ns_);
  PolledProcess& process =
      is_known ? known->second : add_process(header.pid, image.parent_pid, start_ns);
  const std::string_view name = text_before_nul(as_bytes({image.name.data(), image.name.size()}));
  std::vector<std::string> arguments;
  while (!record.content.empty()) arguments.emplace_back(take_until(record.content, '\0'));
  if (image.may_fail) {
    if (!name.empty()) {
      process.image().announced_exec = {header.time_ns, std::string(name), arguments};
    }
    return;
  }
  if (!image.is_fork) {
    process.on_reported_exec({is_known ? header.time_ns : start_ns, std::string(name), arguments});
  }
  process.image().name = name;
  process.image().entry_address = image.entry_address;
  process.image().code_signature = image.code_signature;
  if (PolledThread* thread = process.find_thread(header.pid); thread && image.entry_address != 0) {
    thread->on_timer_start(header, covers_kernel_time(process));
  }
}

void PollSource::on_sample(PolledProcess& process, PolledThread& thread, AgentRecord& record) {
  const AgentSample sample(record.content);
  // /proc is read first: if the image was gone by then, its agent has sent its mappings by now.
  const auto read = [&] {
    std::vector<MemoryMapping> mappings = read_mappings(process.pid());
    const std::optional<AgentRecord> last = link_.inbox.peek(RecordKind::kMappings, record.header);
    return last ? parse_mappings(last->content) : mappings;
  };
  process.update_map(record.header.time_ns, read, RuntimeAddress{sample.fields.registers.back()});
  thread.on_sample(record.header, sample);
}

bool PollSource::covers_kernel_time(PolledProcess& process) {
  return link_.clearance.is_cleared(process.image().code_signature);
}

void PollSource::judge_code(PolledProcess& process) {
  PolledProcess::Image& image = process.image();
  image.is_map_judged =
      image.is_map_judged ||
      link_.clearance.judge(process.pid(), image.code_signature, image.map.mappings());
}

void PollSource::give_up_on(PolledProcess& process, std::string_view obstacle) {
  process.image().cannot_be_entered = true;
  diagnostics_.note(fmt::format("Not sampled: {} {}. Its CPU time has no stacks.",
                                process.image().name, obstacle),
                    BlindSpot::kProgram, process.image().name);
}

void PollSource::keep_injecting() {
  const std::optional<InjectionResult> result = link_.injector.take_result();
  if (result && processes_.contains(result->pid)) {
    PolledProcess& process = processes_.at(result->pid);
    if (!result->obstacle.empty()) give_up_on(process, result->obstacle);
    if (result->has_met_system_call) {
      note_met_system_call(process.image().name, diagnostics_);
    }
    process.expect_entry(result->tid, result->start_ns);
  }
  if (link_.injector.is_busy()) return;
  // In turn, so that an uncatchable process does not block the others.
  auto entry = processes_.upper_bound(last_injected_pid_);
  for (size_t left = processes_.size(); left > 0; --left, ++entry) {
    if (entry == processes_.end()) entry = processes_.begin();
    PolledProcess& process = entry->second;
    if (process.has_entry_failed()) {
      give_up_on(process, kEntryFailure);
    }
    if (std::optional<InjectionRequest> request = process.take_injection_request()) {
      last_injected_pid_ = request->pid;
      request->is_attached = is_attached_;
      return link_.injector.start(std::move(*request));
    }
  }
}

void PollSource::add_notes() {
  constexpr int64_t kLeastWorthNotingNs = 20 * kNsPerMs;
  const auto is_much = [&](int64_t part_ns) {
    return part_ns > kLeastWorthNotingNs && part_ns * 20 > context_.cpu_ns;
  };
  if (is_much(context_.unseen_ns)) {
    diagnostics_.note(
        "[ran between looks] is CPU time that no sample stands for, as in tasks that are too brief "
        "for polling to catch. Perf events show where it went; `sonde doctor` says how to allow "
        "them.");
  }
  if (is_much(context_.kernel_ns)) {
    diagnostics_.note(
        "[in the kernel] has no callers: without perf events, those cannot be had harmlessly in a "
        "static or attached program, in one that may use io_uring, or before a program's first "
        "sample.");
  }
  if (!parent_without_hooks_.empty()) {
    diagnostics_.note(fmt::format(
        "The children of {} were found by looking at /proc, so any that lived for less than about "
        "{} ms may be missing.",
        parent_without_hooks_, std::max(longest_pause_ns_, kLongestSleeperPauseNs) / kNsPerMs));
  }
  const SampleChannel& channel = link_.inbox.channel();
  diagnostics_.count(Damage::kDroppedSamples, channel.dropped_samples);
  if (channel.dropped_records != 0) {
    diagnostics_.note("sonde could not keep up, so some short threads or processes are missing.");
  }
}

void PollSource::finish() {
  link_.injector.wait();
  look(INT64_MAX);
  link_.inbox.close();
  for (auto& [pid, process] : processes_) process.close();
  add_notes();
}

}  // namespace sonde
