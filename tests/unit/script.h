#pragma once

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "analysis/wait_kinds.h"
#include "fake_program.h"
#include "model/stack_index.h"
#include "session/pipeline.h"

namespace sonde {

// Whose event it is, and where it happens.
struct Actor {
  int32_t pid = 0;
  int32_t tid = 0;
  int32_t cpu = 0;

  constexpr Actor on(int32_t other_cpu) const { return {pid, tid, other_cpu}; }
};

// Three threads of one process, and another process.
inline constexpr Actor kLeader{10, 10, 0};
inline constexpr Actor kSecond{10, 11, 1};
inline constexpr Actor kThird{10, 12, 2};
inline constexpr Actor kChild{20, 20, 3};

// Takes scripted events through the whole pipeline, and describes the profile as text. Times count
// from the start of the profile. Stacks are FakeProgram's functions, outermost first.
class Script {
 public:
  static constexpr int64_t kSamplePeriodNs = 10;
  static constexpr size_t kWholeStack = SIZE_MAX;

  // kLeader is running already, and is named "app".
  explicit Script(SourceInfo info = {.has_switches = true}, Actor leader = kLeader,
                  int64_t start_clock_ns = 5'000'000)
      : start_clock_ns_(start_clock_ns) {
    if (info.where == RecordedWhere::kUnknown) info.where = RecordedWhere::kThisMachine;
    info.arch_name = "x86_64";
    info.events = {{"cpu-clock", SampledEvent::CpuTime::kPeriod, kSamplePeriodNs}};
    info.symbols[FakeProgram::path()] = FakeProgram::symbols();
    pipeline_.ingestor().begin(info);
    pipeline_.ingestor().start_at(start_clock_ns);
    find_running(leader, "app");
  }

  int64_t clock_ns(int64_t time_ns) const { return start_clock_ns_ + time_ns; }

  template <class Body>
  void add(int64_t time_ns, Actor actor, const Body& body) {
    pipeline_.ingestor().on_event({clock_ns(time_ns), actor.pid, actor.tid, actor.cpu, body});
  }

  // A thread that is older than the recording.
  void find_running(Actor actor, std::string_view name) {
    add(0, actor, ForkEvent{.parent_pid = actor.pid, .already_running = true});
    add(0, actor, NameEvent{name});
    if (actor.pid == actor.tid) map_program(0, actor);
  }
  void map_program(int64_t time_ns, Actor actor) {
    add(time_ns, actor, MappingEvent{{{0x1000}, {0x2000}}, {0x1000}, FakeProgram::path()});
  }
  void fork(int64_t time_ns, Actor parent, Actor child) {
    add(time_ns, child, ForkEvent{parent.pid, parent.tid});
  }
  void exec(int64_t time_ns, Actor actor, std::string_view name) {
    add(time_ns, actor, NameEvent{.name = name, .by_exec = true});
  }
  void exit(int64_t time_ns, Actor actor) { add(time_ns, actor, ExitEvent{}); }

  void run(int64_t time_ns, Actor actor) { add(time_ns, actor, SwitchEvent{}); }
  void sleep(int64_t time_ns, Actor actor) { add(time_ns, actor, SwitchEvent{.out = true}); }
  void preempt(int64_t time_ns, Actor actor) {
    add(time_ns, actor, SwitchEvent{.out = true, .preempted = true});
  }
  void wake(int64_t time_ns, Actor waker, Actor woken) {
    add(time_ns, waker, WakeEvent{.woken_tid = woken.tid});
  }
  void lose(int64_t time_ns, int32_t cpu, const LossEvent& loss = {1}) {
    add(time_ns, {kUnknownTask, kUnknownTask, cpu}, loss);
  }

  void sample(int64_t time_ns, Actor actor, std::string_view calls) {
    const FakeStack stack(calls);
    add(time_ns, actor, SampleEvent{.period = kSamplePeriodNs, .user_chain = stack.chain});
  }
  // A sample to be unwound, whose copy of the stack reaches `frame_count` frames.
  void sample_copy(int64_t time_ns, Actor actor, const FakeStack& stack, size_t frame_count,
                   std::span<const uint64_t> chain = {}) {
    add(time_ns, actor,
        SampleEvent{.period = kSamplePeriodNs,
                    .user_chain = chain,
                    .user_registers = &stack.registers,
                    .user_stack = stack.copy(frame_count)});
  }
  // The stack of the tracepoint that comes next.
  void bring_stack(int64_t time_ns, Actor actor, std::string_view calls) {
    const FakeStack stack(calls);
    add(time_ns, actor, SampleEvent{.user_chain = stack.chain, .is_kept = false});
  }
  void see_wait(int64_t time_ns, Actor actor, WaitKind kind, std::string_view calls,
                int64_t read_duration_ns = 0, std::string_view runtime_frames = "") {
    const FakeStack stack(calls);
    BlockedEvent blocked{.kind = kind, .read_duration_ns = read_duration_ns};
    blocked.stack.runtime_frames = runtime_frames;
    blocked.stack.user_chain = stack.chain;
    add(time_ns, actor, blocked);
  }
  // At the time 0, it is a total.
  void report_off_cpu(int64_t time_ns, Actor actor, int64_t duration_ns, std::string_view calls) {
    const FakeStack stack(calls);
    OffCpuEvent off_cpu{.duration_ns = duration_ns};
    off_cpu.stack.user_chain = stack.chain;
    add(time_ns, actor, off_cpu);
  }

  void finish(int64_t end_ns, std::optional<int64_t> accounted_cpu_ns = std::nullopt) {
    Observer silent;
    pipeline_.finish_ingesting(clock_ns(end_ns));
    pipeline_.finish_profile(silent, accounted_cpu_ns);
  }

  // The rest is for after `finish`.
  const Profile& profile() const { return profile_; }

  // Of those that have had the actor's tid, the first is number 0.
  const Thread& thread(Actor actor, int number = 0) const {
    for (const Thread& candidate : profile_.threads) {
      if (candidate.tid == actor.tid && number-- == 0) return candidate;
    }
    fail("the profile has too few threads with the tid {}", actor.tid);
  }
  const Process& process(Actor actor, int number = 0) const {
    return profile_.processes[thread(actor, number).process];
  }

  // Without the label of a wait.
  std::string text_of(StackId stack) const {
    std::vector<std::string> names;
    for (const FrameId frame : frames_outermost_first(profile_, stack)) {
      const std::string_view name = profile_.name_of(profile_.frames[frame].function);
      if (!name.starts_with("[waiting")) names.emplace_back(name);
    }
    return absl::StrJoin(names, " ");
  }

  std::vector<std::string> sampled_stacks(Actor actor, int number = 0) const {
    std::vector<std::string> stacks;
    for (const Sample& one : thread(actor, number).samples) stacks.push_back(text_of(one.stack));
    return stacks;
  }

  // When each state began, as in "0 running, 10 sleeping, 30 ended". Empty spans are left out.
  std::string states(Actor actor, int number = 0) const {
    constexpr std::array kNames = {"running", "woken", "preempted", "sleeping",
                                   "blocked", "other", "unknown",   "ended"};
    const Thread& owner = thread(actor, number);
    std::string text;
    owner.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (end_ns == span.start_ns) return;
      text += fmt::format("{} {}, ", span.start_ns, kNames.at(static_cast<size_t>(span.state)));
    });
    return owner.spans.empty() ? "" : fmt::format("{}{} ended", text, owner.spans.back().start_ns);
  }

  int64_t time_ns_in(RunState state, Actor actor) const {
    int64_t total_ns = 0;
    thread(actor).for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.state == state) total_ns += end_ns - span.start_ns;
    });
    return total_ns;
  }

  // The kind and the stack of each, as in "disk: main load". A "~" marks an estimated stack.
  std::vector<std::string> waits(Actor actor) const {
    std::vector<std::string> texts;
    thread(actor).for_each_span([&](const StateSpan& span, int64_t /*end_ns*/) {
      if (!is_waiting(span.state)) return;
      const std::string stack = text_of(span.stack);
      texts.push_back(fmt::format("{}{}{}{}", wait_kind_key(span.kind), stack.empty() ? "" : ": ",
                                  span.stack_is_estimated ? "~" : "", stack));
    });
    return texts;
  }

 private:
  const int64_t start_clock_ns_;
  Profile profile_;
  FileFinder finder_{{}};
  Pipeline pipeline_{profile_, {}, finder_, Pipeline::Preloading::kNever};
};

}  // namespace sonde
