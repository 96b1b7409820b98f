#include "source/poll/interpreter_agents.h"

#include <fmt/format.h>

#include "base/text.h"
#include "os/machine.h"
#include "source/poll/tick_watch.h"

namespace sonde {

InterpreterAgents::InterpreterAgents(const std::vector<int32_t>& attached_pids, bool samples_kernel,
                                     Diagnostics& diagnostics)
    : is_attached_(!attached_pids.empty()),
      samples_kernel_(samples_kernel),
      diagnostics_(diagnostics),
      link_(kernel_tick_ns(), std::nullopt) {
  link_.inbox.channel().wants_only_interpreters = true;
  link_.share_with_user_of(attached_pids);
}

InterpreterAgents::~InterpreterAgents() { link_.injector.wait(); }

void InterpreterAgents::on_interpreter(int32_t pid, const python::Interpreter& interpreter) {
  link_.inbox.announce(pid, interpreter);
  Process& process = processes_[pid];
  process.has_interpreter = process.has_new_code = interpreter.is_readable();
  process.cannot_be_entered = false;
  process.threads.clear();
  // After an exec. A preloaded agent may have reported the new program already.
  if (!process.has_interpreter && process.code_signature == 0) process.entry_address = 0;
}

void InterpreterAgents::on_event(const Event& event) {
  const auto entry = processes_.find(event.pid);
  if (entry == processes_.end()) return;
  Process& process = entry->second;
  if (const auto* sample = std::get_if<SampleEvent>(&event.body)) {
    if (!process.has_interpreter || sample->event_index != 0 || !sample->kernel_chain.empty()) {
      return;
    }
    ++process.threads[event.tid].bare_sample_count;
  } else if (const auto* mapping = std::get_if<MappingEvent>(&event.body)) {
    process.has_new_code |= mapping->executable || contains(mapping->path, "[io_uring]");
  } else if (std::holds_alternative<ExitEvent>(event.body)) {
    process.threads.erase(event.tid);
    absl::erase_if(outer_ids_, [&](const auto& ids) { return ids.second.second == event.tid; });
    if (event.tid == event.pid) processes_.erase(entry);
  }
}

bool InterpreterAgents::translate_ids(RecordHeader& header) {
  const std::pair inner(header.pid_namespace, header.tid);
  for (const auto& [pid, process] : processes_) {
    if (outer_ids_.contains(inner)) break;
    if (namespace_of(pid, "pid") != header.pid_namespace) continue;
    for (const int32_t tid : list_threads(pid)) {
      const int32_t inner_tid = read_task_status(tid).value_or(TaskStatus()).innermost_pid;
      outer_ids_[{header.pid_namespace, inner_tid}] = {pid, tid};
    }
  }
  const auto outer = outer_ids_.find(inner);
  if (outer != outer_ids_.end()) std::tie(header.pid, header.tid) = outer->second;
  return outer != outer_ids_.end();
}

void InterpreterAgents::drain(const std::function<void(const AgentRecord&)>& deliver) {
  link_.inbox.drain([&](AgentRecord& record) {
    RecordHeader& header = record.header;
    if (header.pid_namespace != 0 && !translate_ids(header)) return;
    // An attached program may be another user's, who must not choose which processes we follow.
    if (header.kind == RecordKind::kImage && !is_attached_) {
      const auto image = take_fields<ImageRecord>(record.content);
      if (image.may_fail) return;
      processes_[header.pid].entry_address = image.entry_address;
      processes_[header.pid].code_signature = image.code_signature;
    }
    const auto process = processes_.find(header.pid);
    if (process == processes_.end()) return;
    if (header.kind == RecordKind::kThread) {
      process->second.entry_address = take_fields<ThreadRecord>(record.content).entry_address;
    } else if (header.kind == RecordKind::kSample) {
      process->second.threads.erase(header.tid);
      deliver(record);
    }
  });
}

void InterpreterAgents::give_up_on(int32_t pid, std::string_view obstacle) {
  processes_[pid].cannot_be_entered = true;
  diagnostics_.note(fmt::format("CPU samples have no Python frames: {} {}.",
                                printable(read_task_name(pid).value_or("a program")), obstacle));
}

void InterpreterAgents::on_injection(const InjectionResult& result) {
  const auto process = processes_.find(result.pid);
  if (process == processes_.end()) return;
  if (!result.obstacle.empty()) give_up_on(result.pid, result.obstacle);
  if (result.has_met_system_call) note_met_system_call("a Python program", diagnostics_);
  if (result.tid == 0) return;
  Thread& thread = process->second.threads[result.tid];
  thread = {.entry_count = thread.entry_count + 1};
}

void InterpreterAgents::start_injection(int32_t pid, Process& process) {
  // A thread that has the agent ticks well within that many samples. Any other is not worth
  // stopping sooner.
  constexpr int64_t kFewestBareSamples = 4;
  constexpr int64_t kFewestBareSamplesWithAgent = 50;
  constexpr int kMostEntries = 3;
  constexpr size_t kMostThreads = 24;
  InjectionRequest request{pid, {}, process.entry_address, is_attached_};
  for (auto& [tid, thread] : process.threads) {
    const bool has_agent = process.code_signature != 0 || thread.entry_count != 0;
    if (thread.bare_sample_count < (has_agent ? kFewestBareSamplesWithAgent : kFewestBareSamples) ||
        request.tids.size() == kMostThreads) {
      continue;
    }
    if (thread.entry_count == kMostEntries) return give_up_on(pid, kEntryFailure);
    thread.bare_sample_count = 0;
    request.tids.push_back(tid);
  }
  if (!request.tids.empty()) link_.injector.start(std::move(request));
}

void InterpreterAgents::look() {
  if (const auto result = link_.injector.take_result()) on_injection(*result);
  for (auto& [pid, process] : processes_) {
    if (!process.has_interpreter) continue;
    if (samples_kernel_ && process.has_new_code && process.code_signature != 0) {
      process.has_new_code =
          !link_.clearance.judge(pid, process.code_signature, read_mappings(pid));
    }
    if (!link_.injector.is_busy() && !process.cannot_be_entered) start_injection(pid, process);
  }
}

}  // namespace sonde
