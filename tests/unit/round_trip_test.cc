// Any profile survives a profile file and a partial file. The profiles are made at random, from the
// model's own structs and not from the schema, so a field that the schema forgets shows.

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "model/stack_index.h"
#include "store/firefox_reader.h"
#include "store/firefox_writer.h"
#include "store/partial_file.h"

namespace sonde {
namespace {

// Grows a profile in steps, as a recording does.
class RandomProfile {
 public:
  explicit RandomProfile(uint64_t seed) : random_(seed) {
    if (one_in(3)) {
      profile.heap = {
          static_cast<HeapMode>(below(3)), flag(), text(), text(), amount(), amount(), texts()};
    }
    for (size_t count = profile.heap ? 0 : 1 + below(3); count > 0; --count) {
      profile.events.add({text(), static_cast<SampledEvent::CpuTime>(below(3)), amount()});
    }
    for (size_t count = below(3); count > 0; --count) {
      profile.origins.add({text(), text(), text(), amount(), span()});
    }
    string();
    profile.modules.add({});
    label_ = add_label_frame(profile, "[waiting: lock]");
    profile.frames[label_].category = Category::kWaiting;
  }

  void grow() {
    describe_recording();
    for (size_t count = below(4); count > 0; --count) add_code();
    for (size_t count = below(3) + profile.threads.empty(); count > 0; --count) add_thread();
    for (Thread& thread : profile.threads) {
      if (flag()) add_activity(thread);
    }
    for (Process& process : profile.processes) {
      if (flag()) change(process);
    }
  }

  Profile profile;

 private:
  size_t below(size_t end) { return random_() % end; }
  bool one_in(size_t count) { return below(count) == 0; }
  bool flag() { return one_in(2); }
  int64_t amount() { return static_cast<int64_t>(random_() >> (1 + below(63))); }
  uint32_t word() { return static_cast<uint32_t>(amount()); }
  int64_t later() {
    return now_ns_ += static_cast<int64_t>(below(one_in(9) ? 3'000'000'000 : 5000));
  }
  Range<int64_t> span() { return {later(), later()}; }
  template <class Value>
  std::optional<Value> maybe(Value value) {
    return flag() ? std::optional(value) : std::nullopt;
  }
  template <class RowId, class Row>
  RowId any_of(const Table<RowId, Row>& table) {
    return table.empty() ? RowId() : RowId(below(table.size()));
  }
  template <class RowId>
  RowId or_none(RowId id) {
    return one_in(4) ? RowId() : id;
  }

  std::string text() {
    constexpr std::array kPieces = {"a", "Zoë", " ", "\"", "\\", "\n", ",1,2", "[", "日本", "0x1"};
    std::string result;
    for (size_t count = below(5); count > 0; --count) result += kPieces[below(kPieces.size())];
    return result;
  }
  std::vector<std::string> texts() {
    std::vector<std::string> result(below(3));
    std::ranges::generate(result, [&] { return text(); });
    return result;
  }
  StringId string() { return profile.strings.intern(text()); }
  StackId code_stack() {
    return or_none(code_stacks_.empty() ? StackId() : code_stacks_[below(code_stacks_.size())]);
  }

  void describe_recording() {
    Recording& recording = profile.recording;
    std::vector<Run> runs = recording.runs;
    runs.push_back({span(), later()});
    const std::optional<Outcome> outcome =
        recording.outcome ? recording.outcome
                          : maybe(Outcome{static_cast<int>(below(256)), static_cast<int>(below(9)),
                                          amount(), amount(), amount(), amount()});
    recording = {text(),   texts(),     flag() ? "perf" : "poll",
                 text(),   text(),      amount(),
                 amount(), later() + 1, maybe(flag()),
                 flag(),   flag(),      amount(),
                 outcome,  flag(),      text(),
                 runs};
    profile.coverage = {flag(), flag(), flag(), flag(), flag(), flag(), flag(), flag(), flag()};
    profile.diagnostics.count(kDamageKinds[below(kDamageKinds.size())].damage, below(1000));
    const auto spot = static_cast<BlindSpot>(below(7));
    profile.diagnostics.note(text(), spot, spot == BlindSpot::kProgram ? text() : "");
    profile.cpus.push_back(
        {static_cast<int32_t>(below(9)), {span(), span()}, amount(), amount(), amount()});
  }

  void add_code() {
    profile.modules.add(
        {text(), text(), text(), text(), static_cast<ModuleKind>(below(3)), text()});
    const ModuleId module = or_none(any_of(profile.modules));
    const FunctionId function =
        profile.functions.add({string(), module, or_none(string()), flag()});
    profile.symbols.add(
        {any_of(profile.modules), {static_cast<uint64_t>(amount())}, word(), string()});
    const ModuleOffset address{flag() ? random_() & ~uint64_t{1} : word()};
    const FrameId frame = profile.frames.add(
        {module, maybe(address), function, or_none(any_of(profile.symbols)), or_none(string()),
         word(), static_cast<uint8_t>(word()), static_cast<Category>(below(7))});
    code_stacks_.push_back(profile.stacks.add({code_stack(), frame}));
  }

  void add_thread() {
    ProcessId process = or_none(any_of(profile.processes));
    if (!process) {
      Process fresh{.pid = static_cast<int32_t>(1 + below(9)), .lifetime = {later()}};
      fresh.parent = or_none(any_of(profile.processes));
      fresh.replaced_parent = fresh.parent && flag();
      fresh.origin = any_of(profile.origins);
      process = profile.processes.add(fresh);
    }
    profile.threads.add(
        {process, static_cast<int32_t>(below(9)), text(), flag(), one_in(9), {later()}});
  }

  void add_activity(Thread& thread) {
    thread.name = text();
    thread.lifetime.end_ns = maybe(later());
    thread.faults = {amount(), amount()};
    thread.folded_migrations += static_cast<int64_t>(below(9));
    const bool is_regular = flag();
    for (size_t count = profile.heap ? 0 : below(one_in(4) ? 200 : 4); count > 0; --count) {
      thread.samples.push_back({later(), is_regular ? 1000 : random_(), code_stack(),
                                is_regular ? EventId(0) : any_of(profile.events),
                                is_regular ? 1000 : word(), 0, is_regular ? 1 : 1 + word() / 2});
    }
    if (!thread.spans.empty()) thread.spans.back().waker = any_of(profile.threads);
    for (size_t count = below(one_in(4) ? 100 : 4); count > 0; --count) {
      const auto state = static_cast<RunState>(below(8));
      thread.spans.push_back(
          {later(), is_waiting(state) ? profile.stacks.add({code_stack(), label_}) : StackId(),
           or_none(any_of(profile.threads)), static_cast<int16_t>(below(4) - 1),
           static_cast<uint16_t>(is_regular ? 0 : word()), state, static_cast<WaitKind>(below(12)),
           flag(), flag() ? thread.intern_target({text(), flag()}) : uint8_t{0}});
    }
    const StringId name = string();
    const StringId details = or_none(string());
    thread.markers.push_back(
        {name, details == name ? StringId() : details, later(), maybe(later())});
    thread.holders.push_back({later(), any_of(profile.threads)});
    thread.growth.push_back({later(), amount(), code_stack()});
    if (!profile.heap) return;
    const auto both = [&] { return HeapAmount{amount(), amount()}; };
    const Accesses accesses{amount(), amount(), std::vector<int64_t>(below(99), amount())};
    (flag() ? thread.heap_sites : thread.mapping_sites)
        .push_back(
            {code_stack(), later(), both(), both(), both(), both(), amount(), maybe(accesses)});
  }

  void change(Process& process) {
    process.name = text();
    process.program = text();
    process.arguments = texts();
    process.lifetime.end_ns = maybe(later());
    process.peak_resident_bytes = maybe(amount());
    if (one_in(3)) process.former_programs.push_back({later(), text(), texts()});
    // As at an exec, or when two readings fall into one millisecond.
    if (one_in(4)) process.memory.clear();
    if (!process.memory.empty() && flag()) process.memory.pop_back();
    for (size_t count = below(9); count > 0; --count) {
      process.memory.push_back({++now_ns_, {amount(), amount(), amount(), amount()}});
    }
    if (!profile.heap) return;
    process.heap.push_back({later(), amount(), amount()});
    process.heap_peak_time = amount();
  }

  std::mt19937_64 random_;
  int64_t now_ns_ = 0;
  FrameId label_;
  std::vector<StackId> code_stacks_;
};

constexpr uint64_t kRoundTripSeeds = 150;

JsonDocument streamed(std::string_view text) {
  return JsonDocument([&](std::span<uint8_t> buffer) {
    const size_t size = text.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    text.remove_prefix(size);
    return size;
  });
}

TEST(RoundTrip, AnyProfileSurvivesAProfileFile) {
  for (uint64_t seed = 0; seed < kRoundTripSeeds; ++seed) {
    RandomProfile made(seed);
    for (uint64_t step = 0; step <= seed % 5; ++step) made.grow();
    StringWriter file;
    write_firefox_profile(made.profile, file);
    EXPECT_TRUE(read_firefox_profile(streamed(file.text).root()) == made.profile) << seed;
  }
}

TEST(RoundTrip, AnyProfileSurvivesAPartialFileAfterEachSegment) {
  for (uint64_t seed = 0; seed < kRoundTripSeeds; ++seed) {
    RandomProfile made(seed);
    PartialWriter writer;
    StringWriter file;
    for (uint64_t step = 0; step <= seed % 5; ++step) {
      made.grow();
      writer.write_segment(made.profile, file);
      EXPECT_TRUE(read_segments(file.text + "{\"cut in the middle") == made.profile) << seed;
    }
  }
}

TEST(StreamedJson, NumbersAreThoseOfTheTextWhereverAPieceEnds) {
  const std::vector<std::pair<std::string, std::optional<double>>> items = {
      {"0", 0},
      {"-7", -7},
      {"null", {}},
      {"1.000001", 1.000001},
      {"-0.25", -0.25},
      {" 12", 12},
      {"999999999999999999", 999999999999999999.0}};
  const std::vector<std::pair<std::string, std::optional<double>>> rare_items = {
      {"1e3", 1000},
      {"0.1234567", 0.1234567},
      {"1234567890123.5", 1234567890123.5},
      {"9223372036854775807", 9223372036854775807.0}};
  std::mt19937 random(1);
  std::string text = R"({"a \" [1,2,":"\\","numbers":[5)";
  std::vector<std::optional<double>> expected{5};
  while (text.size() < (size_t{3} << 20)) {
    const auto& choices = random() % 100 == 0 ? rare_items : items;
    const auto& [spelling, value] = choices[random() % choices.size()];
    text += "," + spelling;
    expected.push_back(value);
  }
  const JsonDocument document = streamed(text + "]}");
  JsonNumbers numbers = document.root()["numbers"].numbers();
  ASSERT_EQ(numbers.size(), expected.size());
  EXPECT_TRUE(
      std::ranges::all_of(expected, [&](auto value) { return numbers.next_number() == value; }));
  EXPECT_THROW(streamed(text), Error);
}

TEST(StreamedJson, NumbersInAStringStayText) {
  std::string list = "\"[";
  for (int i = 0; i < 100; ++i) list += "1,";
  EXPECT_EQ(streamed("[\"\\" + list + "\"]").root().items()[0].text(), list);
}

}  // namespace
}  // namespace sonde
