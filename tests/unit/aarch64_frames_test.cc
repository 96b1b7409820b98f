#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtimes/aarch64_instructions.h"
#include "runtimes/dotnet/processor.h"
#include "runtimes/jvm/processor.h"

namespace sonde {
namespace {

using testing::ElementsAre;

std::string code_of(const std::vector<uint32_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), 4 * words.size()};
}

TEST(Aarch64FramesTest, EachWayOfMovingTheStackPointerIsCounted) {
  const auto change_by = [](uint32_t word) {
    return aarch64::decode(code_of({word}), 0).sp_change;
  };
  EXPECT_EQ(change_by(0xadbf07e0), -32);  // stp q0, q1, [sp, #-32]!
  EXPECT_EQ(change_by(0xa8c27bfd), 32);   // ldp x29, x30, [sp], #32
  EXPECT_EQ(change_by(0xf84107e1), 16);   // ldr x1, [sp], #16
  EXPECT_EQ(change_by(0xa90153f3), 0);    // stp x19, x20, [sp, #16]
  EXPECT_EQ(change_by(0xd14053e9), 0);    // sub x9, sp, #0x14000
}

TEST(Aarch64FramesTest, AJavaMethodHasItsShapeAtEveryInstruction) {
  constexpr FrameShape kNone;
  constexpr FrameShape kUnfilled{48};
  constexpr FrameShape kWhole = FrameShape::whole(48);
  constexpr FrameShape kInLeafCall = FrameShape::whole(64);
  const std::vector<std::pair<uint32_t, FrameShape>> method = {
      {0xd14053e9, kNone},        // sub x9, sp, #0x14000
      {0xf900013f, kNone},        // str xzr, [x9]
      {0xd100c3ff, kNone},        // sub sp, sp, #48
      {0xa9027bfd, kUnfilled},    // stp x29, x30, [sp, #32]
      {0xb9402388, kWhole},       // ldr w8, [x28, #32], for the barrier that ends the prologue
      {0x54000201, kWhole},       // b.ne
      {0xa9bf27ff, kWhole},       // stp xzr, x9, [sp, #-16]!
      {0xd63f0100, kInLeafCall},  // blr x8
      {0x910043ff, kInLeafCall},  // add sp, sp, #16
      {0xb4000100, kWhole},       // cbz x0
      {0xa9427bfd, kWhole},       // ldp x29, x30, [sp, #32]
      {0x9100c3ff, kUnfilled},    // add sp, sp, #48
      {0xeb2863ff, kNone},        // cmp sp, x8
      {0x54000088, kNone},        // b.hi
      {0x36000048, kNone},        // tbz w8, #0, to the return
      {0x14001000, kWhole},       // b, which says nothing
      {0xd65f03c0, kNone},        // ret
  };
  std::string code(jvm::Site::kBytesBefore, '\0');
  for (const auto& [word, shape] : method) code += code_of({word});
  const jvm::CodeBlob blob{.frame_bytes = 48, .frame_is_complete_from = 24};
  for (size_t index = 0; index < method.size(); ++index) {
    const jvm::Site site{.code = code.substr(4 * index)};
    const auto shape = jvm::kAarch64Processor.unusual_shape(blob, site, 4 * index);
    EXPECT_EQ(shape.value_or(kWhole), method[index].second) << index;
    // A guess would take the method's own record for its caller's.
    EXPECT_TRUE(shape || 4 * index >= blob.frame_is_complete_from) << index;
  }
}

TEST(Aarch64FramesTest, AJavaLoopEndsInAPollAndAJumpBack) {
  const auto bytes_of_loop_before = jvm::kAarch64Processor.bytes_of_loop_before;
  // ldr wzr, [x10]; cmp w1, w2; b.lt by -32
  EXPECT_EQ(bytes_of_loop_before(code_of({0xb940015f, 0x6b02003f, 0x54ffff0b})), 24);
  EXPECT_EQ(bytes_of_loop_before(code_of({0xb940015f, 0x6b02003f, 0x54000201})), 0);
  EXPECT_EQ(bytes_of_loop_before(code_of({0xb9402388, 0x6b02003f, 0x54ffff0b})), 0);
}

TEST(Aarch64FramesTest, AFrameIsLinkedFromItsPrologueToEachEpilogue) {
  // stp x29, x30; stp x19, x20; mov x29, sp; blr x8; ldp x29, x30; add sp; br x1; blr x8
  const std::string code = code_of({0xa9be7bfd, 0xa90153f3, 0x910003fd, 0xd63f0100, 0xa8c27bfd,
                                    0x910043ff, 0xd61f0020, 0xd63f0100});
  std::vector<bool> is_outside;
  for (size_t at = 0; at < code.size(); at += 4) {
    is_outside.push_back(aarch64::is_outside_linked_frame(code, at));
  }
  EXPECT_THAT(is_outside, ElementsAre(true, true, true, false, false, true, true, false));
}

TEST(Aarch64FramesTest, ADotNetMethodsLengthIsPackedInItsEntryOrLiesApart) {
  const auto end_of = [](uint32_t data) {
    const auto read_word = [](uint32_t offset) { return offset == 0x800 ? 0x10400030U : 0; };
    return dotnet::kAarch64Processor.range_of_entry(code_of({0x100, data}), read_word).end;
  };
  EXPECT_EQ(end_of(0x800), 0x100 + 4 * 0x30);
  EXPECT_EQ(end_of(0x00e00029), 0x100 + 4 * 10);
}

}  // namespace
}  // namespace sonde
