#include "source/poll/polled_process.h"

#include <algorithm>

namespace sonde {

int64_t estimate_start_ns(int32_t tid, int64_t earliest_ns) {
  const SchedulerSums sums = SchedulerSumsFile(tid).read().value_or(SchedulerSums());
  return std::max(monotonic_now_ns() - sums.run_ns - sums.queued_ns, earliest_ns);
}

size_t PolledProcess::running_thread_count() const {
  return std::ranges::count_if(threads_,
                               [](const auto& entry) { return entry.second.is_running(); });
}

PolledThread* PolledProcess::find_thread(int32_t tid) {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? nullptr : &found->second;
}

int32_t PolledProcess::outer_tid(uint64_t pid_namespace, int32_t tid) {
  if (!pid_namespace_) pid_namespace_ = namespace_of(pid_, "pid");
  // Without a /proc of its own, the agent cannot tell which it is in.
  if (pid_namespace != *pid_namespace_ && pid_namespace != UINT64_MAX) return 0;
  for (const auto& [outer, thread] : threads_) {
    if (thread.innermost_tid() == tid && outer != tid) return outer;
  }
  return 0;
}

PolledThread& PolledProcess::add_thread(int32_t tid, int64_t start_ns, bool is_new) {
  if (is_new && tid != pid_ && has_threads()) {
    context_.sink.on_event(
        {start_ns, pid_, tid, kUnknownCpu, ForkEvent{pid_, threads_.begin()->first}});
  }
  return threads_.try_emplace(tid, Event{start_ns, pid_, tid}, is_new, context_).first->second;
}

void PolledProcess::on_exec(const Exec& exec) {
  // The thread that called exec has replaced the main thread, and the others are gone.
  const bool had_other_threads = threads_.size() > threads_.count(pid_);
  if (had_other_threads) close();
  context_.sink.on_event(
      {exec.time_ns, pid_, pid_, kUnknownCpu, NameEvent{exec.name, true, exec.arguments}});
  image_ = {.name = exec.name};
  mid_exec_look_count_ = 0;
  unknown_image_name_.reset();
  has_unknown_threads_ = has_main_thread_ended_ = false;
  if (had_other_threads) add_thread(pid_, monotonic_now_ns(), false);
  if (PolledThread* thread = find_thread(pid_)) thread->on_exec(exec.name);
}

void PolledProcess::on_found_exec(Exec exec) {
  on_exec(exec);
  image_.found_exec = std::move(exec);
}

void PolledProcess::on_reported_exec(const Exec& exec) {
  const std::optional<Exec> found = std::exchange(image_.found_exec, std::nullopt);
  // /proc and the agent cut long commands differently.
  const bool is_known = found && found->name == exec.name && !found->arguments.empty() &&
                        !exec.arguments.empty() && found->arguments[0] == exec.arguments[0];
  if (!is_known) on_exec(exec);
  // A look during the exec may have seen the stack move.
  image_.stack_start = 0;
  unknown_image_name_.reset();
}

void PolledProcess::update_map(int64_t time_ns,
                               const std::function<std::vector<MemoryMapping>()>& read,
                               std::optional<RuntimeAddress> pc) {
  bool is_stale = pc && !image_.map.has_code_at(*pc);
  const int64_t now_ns = monotonic_now_ns();
  if (time_ns > image_.map_checked_ns) {
    image_.map_checked_ns = now_ns;
    const std::optional<TaskStatus> status = read_task_status(threads_.begin()->first);
    is_stale |= image_.map.is_stale(status.value_or(TaskStatus()), now_ns);
  }
  if (!is_stale) return;
  std::vector<MemoryMapping> fresh = read();
  image_.map.update(std::move(fresh), monotonic_now_ns() - now_ns, {time_ns, pid_, pid_},
                    context_.sink);
  image_.is_map_judged = false;
}

void PolledProcess::take_process_status(const PolledThread::Sighting& seen) {
  constexpr int64_t kMemoryIntervalNs = 8 * kNsPerMs;
  const TaskStatus& status = seen.status;
  has_unknown_threads_ |= status.thread_count != std::ssize(threads_) + has_main_thread_ended_;
  image_.has_reaped_children |= seen.stat.has_reaped_children;
  if (status.peak_resident_bytes == 0) return;  // it has given up its memory
  if (seen.time_ns >= next_memory_ns_) {
    next_memory_ns_ = seen.time_ns + kMemoryIntervalNs;
    context_.sink.on_event({seen.time_ns, pid_, pid_, kUnknownCpu,
                            MemoryEvent{status.memory, status.peak_resident_bytes}});
  }
}

void PolledProcess::look(int64_t now_ns, std::vector<int32_t>& children) {
  bool needs_map = false;
  for (auto& [tid, thread] : threads_) {
    const std::optional<PolledThread::Sighting> seen = thread.look(now_ns);
    if (!seen) continue;
    const ThreadStat& stat = seen->stat;
    if (image_.stack_start == 0) image_.stack_start = stat.stack_start;
    if ((stat.stack_start != 0 && stat.stack_start != image_.stack_start) ||
        (image_.announced_exec && stat.has_executed && stat.name == image_.announced_exec->name)) {
      unknown_image_name_ = stat.name;
      return;
    }
    thread.settle(*seen);
    take_process_status(*seen);
    // A sleeper's stack is about to be read, or the agent waits to hear of the process's code.
    needs_map |= !stat.is_zombie &&
                 (!stat.is_running || seen->sums.value_or(SchedulerSums()).run_ns > kNsPerMs);
    std::ranges::copy(list_children(pid_, tid), std::back_inserter(children));
  }
  if (!needs_map) return;
  update_map(
      now_ns, [&] { return read_mappings(pid_); }, std::nullopt);
  // An exec that no hook saw may have come before our first look. But a process that has ended,
  // and so has no arguments, leaves an old map or a part of one, which lacks the agent too.
  if (image_.entry_address != 0 && image_.code_signature != 0 && !image_.map.mappings().empty() &&
      !image_.map.has_code_at({image_.entry_address}) && !read_arguments(pid_).empty()) {
    unknown_image_name_ = read_task_name(pid_);
  }
}

void PolledProcess::add_unknown_threads() {
  for (const int32_t tid : list_threads(pid_)) {
    if (tid != pid_ && !threads_.contains(tid)) {
      add_thread(tid, estimate_start_ns(tid, last_look_ns_), true);
    }
  }
}

void PolledProcess::act_on_look() {
  const auto has_ended = [](const auto& entry) { return entry.second.has_ended(); };
  if (image_.announced_exec && (unknown_image_name_ || std::ranges::all_of(threads_, has_ended))) {
    on_exec(Exec(*image_.announced_exec));  // a copy, since it replaces the image
  } else if (unknown_image_name_) {
    // In the middle of an exec, /proc has no arguments yet.
    constexpr int kMostMidExecLooks = 25;
    std::vector<std::string> arguments = read_arguments(pid_);
    const std::string name = read_task_name(pid_).value_or(*unknown_image_name_);
    const bool is_over = arguments.empty() && !process_is_running(pid_);
    if (is_over && name == image_.name) {
      unknown_image_name_.reset();  // nothing is left to show that it was another command
    } else if (!arguments.empty() || is_over || ++mid_exec_look_count_ > kMostMidExecLooks) {
      on_found_exec({monotonic_now_ns(), name, std::move(arguments)});
    }
  }
  // First, so that the process never seems to have ended between two of its threads.
  if (std::exchange(has_unknown_threads_, false)) add_unknown_threads();
  last_look_ns_ = monotonic_now_ns();
  for (auto& [tid, thread] : threads_) {
    if (!thread.has_ended()) continue;
    context_.sink.on_event({thread.close(), pid_, tid, kUnknownCpu, ExitEvent{}});
    has_main_thread_ended_ |= tid == pid_;
  }
  std::erase_if(threads_, has_ended);
}

void PolledProcess::close() {
  for (auto& [tid, thread] : threads_) thread.close();
  threads_.clear();
}

void PolledProcess::expect_entry(int32_t tid, int64_t since_ns) {
  image_.entering_tid = tid;
  image_.entering_since_ns = since_ns;
}

const PolledThread* PolledProcess::entering_thread() {
  const PolledThread* thread = find_thread(image_.entering_tid);
  return thread && thread->timer_start_ns() < image_.entering_since_ns ? thread : nullptr;
}

bool PolledProcess::has_entry_failed() {
  constexpr int64_t kLongestEntryNs = 300 * kNsPerMs;
  const PolledThread* thread = image_.cannot_be_entered ? nullptr : entering_thread();
  return thread && thread->needs_timer() &&
         monotonic_now_ns() - image_.entering_since_ns > kLongestEntryNs;
}

std::optional<InjectionRequest> PolledProcess::take_injection_request() {
  constexpr size_t kMostThreads = 24;
  constexpr int64_t kLongestLoadingNs = 200 * kNsPerMs;
  if (image_.cannot_be_entered || entering_thread()) return std::nullopt;
  std::vector<int32_t> tids;
  bool has_run_long = false;
  for (auto& [tid, thread] : threads_) {
    if (tids.size() == kMostThreads || !thread.needs_timer()) continue;
    tids.insert(thread.is_running() ? tids.begin() : tids.end(), tid);
    has_run_long |= thread.put_off_timer() > kLongestLoadingNs;
  }
  if (tids.empty()) return std::nullopt;
  return InjectionRequest{pid_, std::move(tids), image_.entry_address, false, has_run_long};
}

}  // namespace sonde
