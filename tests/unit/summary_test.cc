#include "report/summary.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/function_names.h"
#include "base/clock.h"
#include "passes/wait_stacks.h"
#include "profile_builder.h"
#include "report/command_text.h"
#include "report/diff_report.h"
#include "report/process_report.h"
#include "report/recording_text.h"

namespace sonde {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Threads that go through stretches of known lengths, with a sample for each millisecond of CPU.
class SummaryTest : public testing::Test {
 protected:
  struct Stretch {
    int64_t length_ms;
    std::string_view stack;
    std::optional<WaitKind> wait;  // none while it runs
  };

  SummaryTest() {
    profile_.coverage.switches = true;
    profile_.recording.sampler = "perf";
    profile_.recording.kernel_sampled = false;
    profile_.threads = {};
  }

  ThreadId add_thread(const char* name, const std::vector<Stretch>& stretches) {
    Thread thread{ProcessId(0), 7, name, profile_.threads.empty()};
    int64_t now_ns = 0;
    for (const Stretch& stretch : stretches) {
      const StackId stack = builder_.stack(stretch.stack);
      const RunState state = !stretch.wait                    ? RunState::kRunning
                             : stretch.wait == WaitKind::kCpu ? RunState::kPreempted
                                                              : RunState::kSleeping;
      thread.spans.push_back({.start_ns = now_ns,
                              .stack = stretch.wait ? stack : StackId(),
                              .state = state,
                              .kind = stretch.wait.value_or(WaitKind::kOther)});
      for (int64_t ms = 1; !stretch.wait && ms <= stretch.length_ms; ++ms) {
        thread.samples.push_back({now_ns + ms * kNsPerMs, 1, stack, EventId(0), 1'000'000});
      }
      now_ns += stretch.length_ms * kNsPerMs;
    }
    thread.spans.push_back({.start_ns = now_ns, .state = RunState::kEnded});
    profile_.recording.duration_ns = std::max(profile_.recording.duration_ns, now_ns);
    return profile_.threads.add(std::move(thread));
  }

  // A server whose 50th of 100 requests also does `extra`.
  void add_server(const std::vector<Stretch>& extra) {
    std::vector<Stretch> stretches;
    for (int i = 0; i < 100; ++i) {
      stretches.push_back({5, "main serve next_request", WaitKind::kNetwork});
      stretches.push_back({1, "main serve dispatch get"});
      if (i == 50) stretches.insert(stretches.end(), extra.begin(), extra.end());
      stretches.push_back({1, "main serve reply"});
    }
    stretches.push_back({5, "main serve next_request", WaitKind::kNetwork});
    add_thread("server", stretches);
  }

  std::string summarize() {
    classify_waits(profile_);
    TextPage page({.width = 120});
    finding_ = add_summary(profile_, page);
    return page.text();
  }

  Selection select_cpu() const { return select_samples(profile_, find_weight(profile_, "cpu")); }

  ProfileBuilder builder_;
  Profile& profile_ = builder_.profile;
  Finding finding_ = Finding::kNothing;
};

TEST_F(SummaryTest, ASlowTurnIsBlamedOnWhatOnlyItCalled) {
  add_server({{30, "main serve dispatch keys match"}, {30, "main serve dispatch keys next"}});
  const std::string text = summarize();
  EXPECT_THAT(text, HasSubstr("1 of 100 took 62 ms, and the median 2.0 ms"));
  EXPECT_THAT(text, HasSubstr("+60 ms  computed in keys\n"));
}

TEST_F(SummaryTest, AChainOfCallsThatHoldsTheTimeIsNamedWhole) {
  add_server({{60, "main serve dispatch put grow"}});
  EXPECT_THAT(summarize(), HasSubstr("+60 ms  computed in put > grow\n"));
}

TEST_F(SummaryTest, AWaitFurtherInIsPartOfItsTurn) {
  add_server({{80, "main serve dispatch query rpc", WaitKind::kNetwork}});
  EXPECT_THAT(summarize(), HasSubstr("+80 ms  network wait in rpc, under query\n"));
}

TEST_F(SummaryTest, TurnsThatAreAlikeAreNotMentioned) {
  add_server({{2, "main serve dispatch put"}});
  EXPECT_THAT(summarize(), Not(HasSubstr("SLOW")));
}

TEST_F(SummaryTest, TurnsThatLackedACpuBrieflyDoNotHideASlowOne) {
  const Stretch next{5, "main serve next_request", WaitKind::kNetwork};
  const Stretch work{1, "main serve dispatch get"};
  const Stretch hiccup{17, "main serve reply", WaitKind::kCpu};
  const Stretch grow{26, "main serve dispatch put grow"};
  add_server({grow, {1, "main serve reply"}, next, work, hiccup, next, work, hiccup});
  EXPECT_THAT(summarize(), HasSubstr("+26 ms  computed in put > grow\n"));
}

TEST_F(SummaryTest, ABriefLackOfCpuAloneIsNotMentioned) {
  add_server({{30, "main serve reply", WaitKind::kCpu}});
  EXPECT_THAT(summarize(), Not(HasSubstr("SLOW")));
}

TEST_F(SummaryTest, SleepsThatABusyMachineEndsLateDoNotHideASlowTurn) {
  add_server({{60, "main serve dispatch put grow"}});
  std::vector<Stretch> client;
  for (int i = 0; i < 400; ++i) {
    const bool is_late = i % 10 == 5;
    client.push_back({1, "main ask read_reply", WaitKind::kNetwork});
    client.push_back({is_late ? 12 : 0, "main ask pace", WaitKind::kSleep});
    client.push_back({is_late ? 4 : 0, "main ask", WaitKind::kCpu});
    client.push_back({1, "main ask"});
  }
  add_thread("client", client);
  EXPECT_THAT(summarize(), HasSubstr("+60 ms  computed in put > grow\n"));
}

TEST_F(SummaryTest, WorkOnABusyMachineLeadsWithItsCpuTime) {
  add_thread("app", {{200, "main work"},
                     {700, "main work", WaitKind::kCpu},
                     {100, "main rest", WaitKind::kSleep}});
  const std::string text = summarize();
  EXPECT_THAT(text, HasSubstr("Mostly waiting for a CPU: 700 ms"));
  EXPECT_LT(text.find("\nCPU\n"), text.find("\nWAITING\n"));
  EXPECT_EQ(finding_, Finding::kCpu);

  TextPage page({.width = 120});
  add_process_text(ProcessReport(profile_, select_cpu()), 5, page);
  EXPECT_THAT(page.text(), HasSubstr("ran 200 ms alone, waited 700 ms for a CPU"));
  EXPECT_THAT(page.text(), HasSubstr("ready to run waited 700 ms"));
}

TEST_F(SummaryTest, ThreadsThatQueueTogetherAndThenSleepAreWaiting) {
  for (int i = 0; i < 8; ++i) {
    add_thread("app", {{200, "main", WaitKind::kCpu}, {800, "main rest", WaitKind::kSleep}});
  }
  EXPECT_THAT(summarize(), HasSubstr("Mostly waiting, not computing."));
  EXPECT_EQ(finding_, Finding::kWaiting);
}

TEST_F(SummaryTest, APreemptedHolderIsBlamedByItsFunction) {
  const ThreadId holder =
      add_thread("janitor", {{100, "main compact"}, {900, "main compact", WaitKind::kCpu}});
  const ThreadId waiter = add_thread("worker", {{1000, "serve get", WaitKind::kLock}});
  profile_.threads[waiter].holders.push_back({1, holder});
  const std::string text = summarize();
  EXPECT_THAT(text, HasSubstr("Mostly waiting, not computing."));
  EXPECT_THAT(text,
              HasSubstr("90% of the lock time while janitor waited for a CPU in main > compact"));
  EXPECT_EQ(finding_, Finding::kLocks);
}

TEST_F(SummaryTest, AnUnnamedHolderIsNamedAsInItsOwnRow) {
  const ThreadId waiter = add_thread("app", {{1000, "main get", WaitKind::kLock}});
  const ThreadId holder = add_thread("app", {{1000, "janitor nap", WaitKind::kSleep}});
  profile_.threads[waiter].holders.push_back({1, holder});
  const std::string text = summarize();
  EXPECT_THAT(text, ContainsRegex("nap +in janitor\n"));
  EXPECT_THAT(text, HasSubstr("100% of the lock time while janitor slept in janitor > nap"));
}

TEST_F(SummaryTest, AHolderThatRanWithoutSamplesGetsNoFunction) {
  const ThreadId holder = add_thread("janitor", {{100, "main compact"}});
  profile_.threads[holder].samples = {};
  const ThreadId waiter =
      add_thread("worker", {{100, "serve get", WaitKind::kLock}, {900, "rest", WaitKind::kSleep}});
  profile_.threads[waiter].holders.push_back({1, holder});
  EXPECT_THAT(summarize(), HasSubstr("while janitor ran between samples, or in the kernel"));
}

TEST_F(SummaryTest, AWaitHasItsLongestAndWhenThatBegan) {
  add_thread("app", {{100, "main flush", WaitKind::kDisk},
                     {25, "main"},
                     {400, "main flush", WaitKind::kDisk},
                     {50, "main flush", WaitKind::kDisk}});
  EXPECT_THAT(summarize(), ContainsRegex("disk +550 ms +3 +400 ms +0.125 s +flush"));
}

TEST_F(SummaryTest, CpuTimesAddUpAndSayWhichWasSampled) {
  const ThreadId id = add_thread("app", {{300, "main"}});
  EXPECT_THAT(summarize(), HasSubstr("  300 ms CPU  "));
  profile_.threads[id].spans.back().start_ns = profile_.recording.duration_ns = 380 * kNsPerMs;
  EXPECT_THAT(summarize(), HasSubstr("380 ms CPU (300 ms sampled)"));
  profile_.recording.outcome = {.user_ns = 250 * kNsPerMs, .system_ns = 120 * kNsPerMs};
  EXPECT_THAT(summarize(), ContainsRegex("370 ms CPU .300 ms sampled.* 70 ms of kernel time"));
  profile_.recording.outcome.reset();
  profile_.coverage.switches = false;
  EXPECT_THAT(summarize(), HasSubstr("300 ms CPU (sampled)"));
}

TEST_F(SummaryTest, AFailureWithoutSamplesIsNotToldToRunForLonger) {
  profile_.recording.outcome = {.exit_code = 1};
  EXPECT_THAT(summarize(), HasSubstr("No samples: the program failed."));
  EXPECT_EQ(finding_, Finding::kNothing);
  profile_.recording.outcome = {.exit_code = 0};
  EXPECT_THAT(summarize(), HasSubstr("run it for longer"));
}

TEST_F(SummaryTest, PythonIsAdvisedUntilItsFunctionsAreNamed) {
  add_thread("app", {{50, "main compile"}, {10, "main _PyEval_EvalFrameDefault"}});
  EXPECT_THAT(summarize(), Not(HasSubstr("-X perf")));
  add_thread("app", {{90, "main _PyEval_EvalFrameDefault"},
                     {90, "main PyThread_acquire_lock_timed", WaitKind::kIdle}});
  EXPECT_THAT(summarize(), ContainsRegex("may be a contended threading.Lock.*-X perf"));
  add_thread("app", {{5, "main py::work:job.py _PyEval_EvalFrameDefault"}});
  EXPECT_THAT(summarize(), Not(HasSubstr("-X perf")));
}

TEST_F(SummaryTest, APythonHeapIsAdvisedWhileItHasArenas) {
  profile_.heap.emplace();
  const StackId stack = builder_.stack("main _PyEval_EvalFrameDefault");
  Thread& thread = profile_.threads[add_thread("app", {})];
  thread.heap_sites.push_back({.stack = stack, .total = {.bytes = 600, .blocks = 1}});
  thread.mapping_sites.push_back({.stack = stack, .total = {.bytes = 2 << 20, .blocks = 128}});
  EXPECT_THAT(summarize(), Not(HasSubstr("PYTHONMALLOC")));
  thread.mapping_sites.push_back({.stack = stack, .total = {.bytes = 2 << 20, .blocks = 2}});
  EXPECT_THAT(summarize(), HasSubstr("PYTHONMALLOC=malloc"));
}

TEST_F(SummaryTest, AModuleWithSomeNamesLacksSymbolsOnlyInPart) {
  add_thread("app", {{60, "main"}, {40, "main app+0x10"}});
  profile_.functions[builder_.function("app+0x10")].is_named = false;
  EXPECT_THAT(summarize(), HasSubstr("No symbols for part of app (40% of CPU)"));
  profile_.functions[builder_.function("main")].is_named = false;
  EXPECT_THAT(summarize(), HasSubstr("No symbols for app (100% of CPU)"));
}

TEST_F(SummaryTest, ADebugPackageIsAdvisedOnlyForAFileOfTheDistribution) {
  add_thread("app", {{40, "app+0x10"}});
  Function& function = profile_.functions[builder_.function("app+0x10")];
  function.is_named = false;
  profile_.modules[function.module].path = "/usr/lib/app";
  EXPECT_THAT(summarize(), HasSubstr("(100% of CPU): install its debug package."));
  profile_.modules[function.module].path = "/usr/local/lib/app";
  EXPECT_THAT(summarize(), HasSubstr("No symbols for app (100% of CPU)."));
}

TEST_F(SummaryTest, AProcessIsChosenByAnArgumentIfNoNameMatches) {
  add_thread("app", {{5, "main"}});
  profile_.processes[ProcessId(0)].arguments = {"cc1", "src/router.cc"};
  EXPECT_EQ(choose_threads(profile_, {.processes = {"router.cc"}}).size(), 1U);
  EXPECT_ANY_THROW(choose_threads(profile_, {.processes = {"outer.cc"}}));
}

TEST(DamageText, OneOfAnyKindIsInTheSingular) {
  for (const DamageKind& kind : kDamageKinds) {
    Diagnostics diagnostics;
    diagnostics.count(kind.damage);
    EXPECT_THAT(describe_damage(diagnostics).at(0),
                Not(ContainsRegex("^1 (bad )?[a-z]+(s[ ,]| were)")));
  }
}

TEST(CommandText, ACompilerGoesByItsSourceFile) {
  const std::vector<std::string> compiler{
      "cc1plus",           "-MD",         "out/router.cc.d", "-MF",
      "out/router.cc.o.d", "-MT",         "out/router.cc.o", "/home/app/src/router.cc",
      "-dumpbase",         "router.cc.cc"};
  EXPECT_EQ(describe_command({.program = "cc1plus", .arguments = compiler}, 32),
            "cc1plus ... .../router.cc ...");
  const std::vector<std::string> shell{"sh", "-c", "c++ -O2 -Wall -MF a.o.d -o a.o -c src/a.cc"};
  EXPECT_EQ(describe_command({.program = "sh", .arguments = shell}, 32), "sh ... src/a.cc");
}

TEST(ShortNames, LeaveOutWhatSaysNothing) {
  EXPECT_EQ(name_call("recv", "recv", 40), "recv");
  EXPECT_EQ(name_call("flush", "wait() [clone .isra.0]", 40), "flush > wait()");
  EXPECT_EQ(name_call("kv::Store::Get", "pthread_mutex_lock", 20), "kv::Store::Get");
  EXPECT_EQ(shorten_place("unicodeobject.c:1234", 16), "unicodeo...:1234");
}

TEST(DiffText, AMicroSignTakesOneColumn) {
  const auto profile_of = [](uint32_t cpu_ns) {
    ProfileBuilder builder;
    const StackId stack = builder.stack(std::string(200, 'x'));
    builder.profile.threads[ThreadId(0)].samples.push_back({0, 1, stack, EventId(0), cpu_ns});
    return std::move(builder.profile);
  };
  const Profile before = profile_of(300'000);
  const Profile after = profile_of(900'000);
  const Sides sides = pair_up(before, "a", after, "b", {});
  TextPage page({.width = 80});
  add_diff_text({sides, diff_profiles(sides, "cpu", {}, std::nullopt)}, page);

  std::string_view row;
  for (std::string_view rest = page.text(); !rest.empty() && !contains(row, "xxx");) {
    row = take_until(rest, '\n');
  }
  const size_t micro_signs = std::ranges::count(row, std::string_view("µ")[0]);
  EXPECT_EQ(micro_signs, 3U) << row;
  EXPECT_EQ(row.size() - micro_signs, 80U) << row;
}

}  // namespace
}  // namespace sonde
