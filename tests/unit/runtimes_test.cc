#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "object/jitdump_format.h"
#include "runtimes/dotnet/processor.h"
#include "runtimes/jit_runtime.h"
#include "runtimes/jvm/compressed_reader.h"
#include "runtimes/jvm/debug_info.h"
#include "runtimes/jvm/methods.h"
#include "runtimes/jvm/processor.h"
#include "runtimes/v8/code_space.h"
#include "runtimes/v8/source_positions.h"
#include "symbols/dotnet_names.h"
#include "symbols/jit_files.h"

namespace sonde {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::IsEmpty;

template <class Word>
std::string words(std::initializer_list<Word> values) {
  return {reinterpret_cast<const char*>(std::data(values)), values.size() * sizeof(Word)};
}

TEST(SourceFramesTest, AStandInSpellsOutItsFrameAndNoRealAddressIsOne) {
  SourceFrames frames(Language::kJava);
  frames.intern("Other.run", "Other.java");
  const SourceFrames::Function function = frames.intern("Cart.add", "Cart.java");
  EXPECT_EQ(frames.intern("Cart.add", "Cart.java"), function);
  const SourceFrame frame =
      frames.find(SourceFrames::stand_in(function, 70'000, true)).value_or(SourceFrame());
  EXPECT_EQ(std::tuple(frame.function, frame.file, frame.line, frame.is_interpreted),
            std::tuple("Cart.add"sv, "Cart.java"sv, 70'000U, true));
  for (const uint64_t address : {0UL, 0x7fffffffffffUL, 0xffffffff81000000UL, 1UL << 61}) {
    EXPECT_FALSE(frames.find({address}));
  }
}

TEST(ReadClockTest, OnlyWhatWasReadBeforeTheSampleIsStale) {
  static int64_t now_ns;
  now_ns = 0;
  ReadClock clock([] { return now_ns; });
  clock.set_sample_time(1000);
  EXPECT_TRUE(clock.is_stale(999));
  EXPECT_FALSE(clock.is_stale(1000));
  EXPECT_FALSE(clock.is_stale(900, 100));

  now_ns = kNsPerSecond;
  EXPECT_FALSE(clock.is_meeting_new_code());
  clock.note_new_code();
  now_ns += 100 * kNsPerMs;
  EXPECT_TRUE(clock.is_meeting_new_code());
}

TEST(JvmTest, NumbersArePackedInTwoWays) {
  EXPECT_EQ(jvm::CompressedReader("\xbf", 17).number(), 191);
  EXPECT_EQ(jvm::CompressedReader("\xc8\x02", 17).number(), 200 + 2 * 64);
  EXPECT_EQ(jvm::CompressedReader("\xbf", 21).number(), 190);
  EXPECT_EQ(jvm::CompressedReader("\xc8\x02", 21).number(), 199 + 64);
}

TEST(JvmTest, LinesMayJumpAndGoBack) {
  // To line 40; on by 4 bytes and 1 line; on by 6 bytes and back 2 lines.
  const jvm::Method method{.lines = jvm::read_line_table("\xff\x00\x50\x21\xff\x0c\x03\x00"sv, 17)};
  EXPECT_THAT(
      (std::array{method.line_at(3), method.line_at(4), method.line_at(9), method.line_at(10)}),
      ElementsAre(40, 41, 41, 39));
}

TEST(JvmTest, ALambdaHasOneNameInEveryRun) {
  EXPECT_EQ(jvm::class_name_in_source("java/util/Map$Entry"), "java.util.Map$Entry");
  EXPECT_EQ(jvm::class_name_in_source("shop/Cart$$Lambda$14+0x0000000800c03"), "shop.Cart$$Lambda");
  EXPECT_EQ(jvm::class_name_in_source("shop/Cart$$Lambda+0x000000001e040"), "shop.Cart$$Lambda");
}

// Method 0xa calls 0xb at its bytecode 4 and 0xc at 8, both inlined. Their points are at 16 and 48.
jvm::DebugInfo two_inlined_calls(bool covers_all_code) {
  return {.java_version = 17,
          .points = words<int32_t>({-1, 0, 0, 0, 16, 4, 0, 0, 48, 10, 0, 0, 99, 0, 0, 0}),
          .scopes = std::string("\xff\0\1\5\1\2\3\0\1\x09\7\3\1"sv),
          .metadata = words<uint64_t>({0xa, 0xb, 0xc}),
          .covers_all_code = covers_all_code};
}

TEST(JvmTest, ACallHasItsExactScopes) {
  EXPECT_THAT(two_inlined_calls(false).scopes_of_call(16),
              ElementsAre(jvm::Scope{0xb, 2}, jvm::Scope{0xa, 4}));
  EXPECT_THAT(two_inlined_calls(false).scopes_of_call(17), IsEmpty());
}

TEST(JvmTest, CodeBetweenSafepointsIsGivenToNeitherCallee) {
  EXPECT_THAT(two_inlined_calls(true).scopes_at(16),
              ElementsAre(jvm::Scope{0xc, 0}, jvm::Scope{0xa, 8}));
  EXPECT_THAT(two_inlined_calls(false).scopes_at(16), ElementsAre(jvm::Scope{0xa}));
}

TEST(JvmTest, ALoopEndsInAPollAndAJumpBack) {
  EXPECT_EQ(jvm::kX86_64Processor.bytes_of_loop_before("\x41\x85\x02\x3b\xc1\x7c\xe0"), 25);
  EXPECT_EQ(jvm::kX86_64Processor.bytes_of_loop_before("\x41\x85\x02\x0f\x8c\x00\xff\xff\xff"sv),
            247);
  EXPECT_EQ(jvm::kX86_64Processor.bytes_of_loop_before("\x41\x85\x02\x3b\xc1\x7c\x10"), 0);
  EXPECT_EQ(jvm::kX86_64Processor.bytes_of_loop_before("\x48\x8b\xc3\x7c\xe0"), 0);
}

TEST(V8Test, PositionsAreStepsInTheCodeAndInTheScript) {
  // Offset 9 of the script at 4, and offset 4 at 10.
  for (const auto& [major, table] : {std::pair(13, "\x08\x28\x0d\x13"), {14, "\x11\x28\x1a\x13"}}) {
    const v8::SourcePositions positions(table, major);
    EXPECT_EQ(positions.at(3).script_offset(), std::nullopt);
    EXPECT_EQ(positions.at(9).script_offset(), 9);
    EXPECT_EQ(positions.at(10).script_offset(), 4);
    EXPECT_EQ(positions.at(10).inlined_call(), std::nullopt);
  }
  EXPECT_EQ(v8::SourcePosition{uint64_t{3} << 31}.inlined_call(), 2);
}

// One page of Node.js 24's code, and the objects that describe it.
class V8CodePage : public ProcessMemory {
 public:
  static constexpr uint64_t kStart = 0x40000;
  static constexpr uint16_t kCodeType = 200;
  static constexpr uint16_t kInstructionsType = 201;
  static constexpr const v8::Layout& kLayout = v8::kLayouts[3];

  void add_code(uint64_t instructions, uint32_t size) {
    constexpr uint64_t kCodeMap = 0x101;
    constexpr uint64_t kInstructionsMap = 0x201;
    constexpr uint64_t kCode = 0x301;
    put(kCodeMap + 7, uint64_t{kCodeType} << 32);
    put(kInstructionsMap + 7, uint64_t{kInstructionsType} << 32);
    put(kCode - 1, kCodeMap);
    put(kCode - 1 + kLayout.code_size, size);
    put(instructions - kLayout.instructions_start, kInstructionsMap);
    put(instructions - kLayout.instructions_start + kLayout.instructions_code, kCode);
  }

  Bytes read_into(uint64_t address, std::span<uint8_t> buffer) const override {
    const Bytes part = slice_or_empty(bytes_, address, buffer.size());
    std::ranges::copy(part, buffer.begin());
    ++read_count;
    return buffer.first(part.size());
  }

  mutable int read_count = 0;

 private:
  void put(uint64_t address, uint64_t word) { std::memcpy(&bytes_[address], &word, sizeof word); }

  std::vector<uint8_t> bytes_ = std::vector<uint8_t>(2 * kStart);
};

class V8CodeSpaceTest : public testing::Test {
 protected:
  V8CodePage page_;
  v8::Heap heap_{{{V8CodePage::kCodeType, v8::Type::kCode},
                  {V8CodePage::kInstructionsType, v8::Type::kInstructions}},
                 page_};
  ReadClock clock_;
  SourceFrames frames_{Language::kJavaScript};
  v8::Functions functions_{V8CodePage::kLayout, heap_, frames_, clock_};
  v8::CodeSpace code_{V8CodePage::kLayout, heap_, functions_, clock_};
};

TEST_F(V8CodeSpaceTest, AStrayWordOfTheStackHidesNoLaterCode) {
  EXPECT_EQ(code_.guess(V8CodePage::kStart + 0x5000), nullptr);
  page_.add_code(V8CodePage::kStart + 0x1000, 0x100);
  const v8::Code* found = code_.find(V8CodePage::kStart + 0x1010);
  ASSERT_NE(found, nullptr);
  EXPECT_EQ(found->range.begin, V8CodePage::kStart + 0x1000);
}

TEST_F(V8CodeSpaceTest, OnlyWhatWasSearchedInVainIsNotSearchedAgain) {
  page_.add_code(V8CodePage::kStart + 0x9000, 0x100);
  EXPECT_EQ(code_.find(V8CodePage::kStart + 0x5000), nullptr);
  page_.read_count = 0;
  EXPECT_EQ(code_.find(V8CodePage::kStart + 0x4000), nullptr);
  EXPECT_EQ(page_.read_count, 0);
  EXPECT_NE(code_.find(V8CodePage::kStart + 0x9010), nullptr);
}

TEST(V8Test, TheLinesInItsJitdumpAreShiftedBack) {
  const auto record = [](uint32_t type, const std::string& body) {
    return words<uint32_t>({type, static_cast<uint32_t>(16 + body.size()), 1, 0}) + body;
  };
  for (const auto& [name, offset] : {std::pair("JS:*parse", 11), {"parse", 75}}) {
    const std::string file =
        words<uint32_t>({jitdump::kMagic, 1, 12}) +
        record(jitdump::kDebugInfo, words<uint64_t>({0x1000, 1, 0x1000 + 75, 63}) + "a.js" + '\0') +
        record(jitdump::kCodeLoad, words<uint64_t>({0, 0x1000, 0x1000, 200, 1}) + name + '\0');
    std::vector<JitFunction> functions;
    Diagnostics diagnostics;
    read_jitdump(as_bytes(file), functions, diagnostics);
    EXPECT_EQ(functions.at(0).lines->at(0).offset, offset);
  }
}

TEST(DotNetTest, AFrameWithoutAPointerGrowsAndShrinks) {
  // push r15; push rbx; sub rsp, 24; call rax; add rsp, 24; pop rbx; pop r15; ret
  constexpr auto kCode = "\x41\x57\x53\x48\x83\xec\x18\xff\xd0\x48\x83\xc4\x18\x5b\x41\x5f\xc3"sv;
  std::vector<uint32_t> pushed;
  for (const size_t offset : {0, 2, 3, 7, 9, 13, 14, 16}) {
    pushed.push_back(dotnet::kX86_64Processor.frame_at(kCode, offset).shape.bytes - 8);
  }
  EXPECT_THAT(pushed, ElementsAre(0, 8, 16, 40, 40, 16, 8, 0));
}

TEST(DotNetTest, TheFramePointerHoldsFromThePrologueToTheEpilogue) {
  // push rbp; push rbx; lea rbp, [rsp + 8]; call rax; pop rbx; pop rbp; jmp to another method
  constexpr auto kCode = "\x55\x53\x48\x8d\x6c\x24\x08\xff\xd0\x5b\x5d\xe9\x00\x10\x00\x00"sv;
  using Frame = dotnet::MethodFrame;
  const auto frame_at = dotnet::kX86_64Processor.frame_at;
  EXPECT_EQ(frame_at(kCode, 2), Frame{.shape = FrameShape::whole(24)});
  EXPECT_EQ(frame_at(kCode, 7), Frame{Frame::Link::kFramePointer});
  EXPECT_EQ(frame_at(kCode, 10), Frame{.shape = FrameShape::whole(16)});
  EXPECT_EQ(frame_at(kCode, 11), Frame{.shape = FrameShape::at_entry(Arch::kX86_64)});
}

TEST(DotNetTest, ASignatureInAJitdumpBecomesTheNameInTheSource) {
  EXPECT_EQ(dotnet_method_name(
                "instance int32[] [Shop] Shop.Cart`1+Line[System.Int32]::Add(int32)[QuickJitted]"),
            "Shop.Cart.Line.Add");
  EXPECT_EQ(dotnet_method_name("stub GenerateResolveStub<VSD>"), std::nullopt);
  EXPECT_EQ(dotnet_method_name("std::vector<int>::push_back(int)"), std::nullopt);
}

}  // namespace
}  // namespace sonde
