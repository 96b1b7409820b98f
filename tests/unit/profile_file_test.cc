#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "profile_builder.h"
#include "report/summary.h"
#include "store/firefox_reader.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

// It sets every field of the model to something other than its default.
Profile make_rich_profile() {
  ProfileBuilder builder;
  Profile& profile = builder.profile;
  const EventId faults = profile.events.add({"page-faults"});
  builder.add_samples(2, "main work +helper");
  builder.add_samples(2, "main touch", faults);
  builder.add_samples(1, "");
  profile.recording = {"app",
                       {"./app", "an argument"},
                       "perf",
                       "x86_64",
                       "Linux 6.1",
                       1'700'000'000'123,
                       987'654'321'012'345,
                       86'400'000'000'001,
                       false,
                       true,
                       false,
                       12,
                       Outcome{3, 9, 10, 20, 30},
                       true};
  profile.diagnostics.count(Damage::kThrottles, 4);
  profile.diagnostics.note("A note.");
  profile.modules.add({"[kernel]", "[kernel.kallsyms]", "", "0", ModuleKind::kKernel, "hidden"});

  const StringId file = profile.strings.intern("main.c");
  profile.functions[FunctionId(0)].file = file;
  profile.functions[FunctionId(1)].is_named = false;
  Frame& frame = profile.frames[FrameId(0)];
  frame.file = profile.strings.intern("table.inc");
  frame.line = 12;
  frame.category = Category::kJit;
  frame.symbol = profile.symbols.add({ModuleId(0), {16}, 32, file});

  Thread& thread = profile.threads[ThreadId(0)];
  thread.lifetime = {1, 86'399'999'999'999};
  Sample unusual = thread.samples[thread.samples.size() - 1];
  unusual.cpu_delta_us = 999;
  unusual.period = (uint64_t{1} << 60) + 77;
  unusual.count = 5;
  thread.samples.push_back(unusual);
  thread.markers = {{file, frame.file, -5, 7}, {file, {}, 9}};
  const FrameId label = add_label_frame(profile, "[waiting: lock]");
  profile.frames[label].category = Category::kWaiting;
  const StackId wait = profile.stacks.add({StackId(0), label});
  thread.spans = {{1, {}, {}, 3, 0, RunState::kRunning},
                  {500, wait, ThreadId(1), -1, 0, RunState::kBlocked, WaitKind::kLock, true},
                  {90'000'000, {}, {}, -1, 0, RunState::kEnded}};
  thread.holders = {{600, ThreadId(1)}};
  thread.growth = {{2, 4096, StackId(1)}};
  thread.faults = {12, 2};
  profile.coverage = {true, true, true, true, true, true, true};
  profile.cpus = {{3, {{0, 1}, {500, 900}}, 7, 8, 9}};
  profile.processes[ProcessId(0)].memory = {{4, {1, 2, 3, 4}}, {8, {1, 0, 3, 4}}};
  profile.processes[ProcessId(0)].peak_resident_bytes = 99;
  profile.threads.add({profile.processes.add({7, "same pid", {5, 6}}), 7, "same tid"});
  profile.threads.add({profile.processes.add({0, "CPU"}), 1, "CPU 1", false, true});
  return std::move(profile);
}

Profile make_heap_profile() {
  ProfileBuilder builder;
  builder.add_samples(1, "main work +helper");
  Profile& profile = builder.profile;
  profile.events = {};
  profile.heap = {HeapMode::kHeap, true, "instrs", "Minstr", 500, 9000, {"/lib/libz.so.1"}};
  Thread& thread = profile.threads[ThreadId(0)];
  thread.samples = {};
  const Accesses accesses{11, 12, {0, 0, 0, 70'000, 1, 1}};
  thread.heap_sites = {{StackId(2), 1, {INT64_MAX, 3}, {4, 5}, {6, 7}, {8, 9}, 10, accesses},
                       {StackId(1), 2, {64, 1}, {}, {}, {}, 0, Accesses()},
                       {StackId(), 3, {32, 2}}};
  thread.mapping_sites = {{StackId(0), 4, {8192, 2}, {}, {4096, 1}, {4096, 1}}};
  profile.processes[ProcessId(0)].heap = {{1, 100, 0}, {5, 40, 4096}};
  profile.processes[ProcessId(0)].heap_peak_time = 77;
  return std::move(profile);
}

std::string written(const Profile& profile) {
  StringWriter out;
  write_firefox_profile(profile, out);
  return out.text;
}

TEST(ProfileFile, ReadsBackAsTheModelThatWroteIt) {
  const Profile original = make_rich_profile();
  const Profile copy = read_firefox_profile(JsonDocument(written(original)).root());
  EXPECT_EQ(written(copy), written(original));
  EXPECT_TRUE(copy == original);
}

TEST(ProfileFile, AHeapProfileReadsBackToo) {
  const Profile original = make_heap_profile();
  const Profile copy = read_firefox_profile(JsonDocument(written(original)).root());
  EXPECT_EQ(written(copy), written(original));
  EXPECT_TRUE(copy == original);
}

void check_wrong_numbers(const std::string& json) {
  std::mt19937 random(1);
  int refused_count = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = json;
    const size_t at = json.find_first_of("0123456789", random() % (json.size() - 10));
    if (at == std::string::npos) continue;
    damaged.replace(at, 1, std::array{"-1", "3", "99999999999", "null", "-7"}[random() % 5]);
    try {
      TextPage page({});
      add_summary(read_firefox_profile(JsonDocument(damaged).root()), page);
    } catch (const Error&) {
      ++refused_count;
    }
  }
  EXPECT_GT(refused_count, 100);
  EXPECT_LT(refused_count, 2900);
}

TEST(ProfileFile, WrongNumbersGiveAnErrorOrAUsableProfile) {
  check_wrong_numbers(written(make_rich_profile()));
  check_wrong_numbers(written(make_heap_profile()));
}

}  // namespace
}  // namespace sonde
