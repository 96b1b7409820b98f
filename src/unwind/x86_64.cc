#include "unwind/x86_64.h"

namespace sonde {
namespace {

using namespace std::string_view_literals;

constexpr unsigned kRax = 0;
constexpr uint64_t kAddressMask = code_address_mask(Arch::kX86_64);

constexpr auto kEndbr64 = "\xf3\x0f\x1e\xfa"sv;
constexpr auto kPushRbp = "\x55"sv;
constexpr auto kRet = "\xc3"sv;
constexpr auto kPushRbpMovRspRbp = "\x55\x48\x89\xe5"sv;
constexpr auto kJumpThroughGot = "\xff\x25"sv;
constexpr auto kSyscallTestRax = "\x0f\x05\x48\x85\xc0"sv;
constexpr uint8_t kDirectCall = 0xe8;
constexpr uint8_t kIndirectCall = 0xff;

// How far past its entry we believe a function that makes no frame to reach.
constexpr uint64_t kLongestFramelessBytes = 1024;

bool code_matches(const CodeRegion& region, RuntimeAddress address, std::string_view pattern) {
  return as_text(region.code_at(address, pattern.size())) == pattern;
}

RuntimeAddress skip_endbr64(const CodeRegion& region, RuntimeAddress address) {
  return code_matches(region, address, kEndbr64) ? address + kEndbr64.size() : address;
}

// Whether the top of the stack returns from a direct call to the function that holds `cursor.pc`,
// and that function makes no frame. The PLT stubs of lld and mold are such functions.
bool is_in_frameless_callee(const Cursor& cursor, const StackMemory& memory, const CodeMap& code) {
  const RuntimeAddress return_address{memory.read(cursor.registers.get(kRsp)).value_or(0)};
  const CodeRegion* caller = code.find(return_address);
  const auto callee = caller ? direct_callee(*caller, return_address) : std::nullopt;
  return callee && cursor.pc - *callee < kLongestFramelessBytes &&
         !code_matches(*cursor.region, skip_endbr64(*cursor.region, *callee), kPushRbp);
}

// How much lies on top of the return address, at places where rbp is still or again the caller's.
std::optional<uint64_t> bytes_above_return_address(const Cursor& cursor, const StackMemory& memory,
                                                   const CodeMap& code) {
  const CodeRegion& region = *cursor.region;
  const RuntimeAddress next = skip_endbr64(region, cursor.pc);
  if (code_matches(region, cursor.pc - 1, kPushRbpMovRspRbp)) return 8;
  if (code_matches(region, next, kPushRbpMovRspRbp) || code_matches(region, next, kRet) ||
      code_matches(region, next, kJumpThroughGot) || is_in_frameless_callee(cursor, memory, code)) {
    return 0;
  }
  return std::nullopt;
}

Step return_to_call(uint64_t slot, Cursor& cursor, const StackMemory& memory, const CodeMap& code) {
  const std::optional<uint64_t> return_address = memory.read(slot);
  if (!return_address) return Step::kStackEnded;
  cursor.pc = {*return_address};
  cursor.pc_is_exact = false;
  cursor.registers.set(kRsp, slot + 8);
  const CodeRegion* caller = code.find(cursor.instruction());
  return caller && may_follow_call(*caller, cursor.pc) ? Step::kMoved : Step::kFailed;
}

Step follow_frame_pointer(Cursor& cursor, const StackMemory& memory, const CodeMap& code) {
  const uint64_t frame = cursor.registers.get(kRbp);
  if (!cursor.registers.has(kRbp) || frame < cursor.registers.get(kRsp) || frame % 8 != 0) {
    return Step::kFailed;
  }
  const std::optional<uint64_t> callers_frame = memory.read(frame);
  if (!callers_frame) return Step::kStackEnded;
  cursor.registers.forget_all();
  cursor.registers.set(kRbp, *callers_frame);
  return return_to_call(frame + 8, cursor, memory, code);
}

Step step_x86_64(Cursor& cursor, const StackMemory& memory, const CodeMap& code) {
  if (cursor.pc_is_exact && cursor.region) {
    const uint64_t sp = cursor.registers.get(kRsp);
    // glibc's clone ends its CFI before the system call, after which there are two threads.
    if (code_matches(*cursor.region, cursor.pc - 2, kSyscallTestRax)) {
      const bool is_child = cursor.registers.has(kRax) && cursor.registers.get(kRax) == 0;
      return is_child ? Step::kAtRoot : return_to_call(sp, cursor, memory, code);
    }
    if (const std::optional<uint64_t> pushed = bytes_above_return_address(cursor, memory, code)) {
      return return_to_call(sp + *pushed, cursor, memory, code);
    }
  }
  return follow_frame_pointer(cursor, memory, code);
}

}  // namespace

bool may_follow_call(const CodeRegion& region, RuntimeAddress address) {
  const Bytes before = region.code_at(address - 7, 7);
  if (before.empty() || before[2] == kDirectCall) return true;
  for (size_t at = 0; at + 1 < before.size(); ++at) {
    if (before[at] == kIndirectCall && (before[at + 1] >> 3 & 7) == 2) return true;
  }
  return false;
}

std::optional<RuntimeAddress> direct_callee(const CodeRegion& region, RuntimeAddress address) {
  const Bytes call = region.code_at(address - 5, 5);
  if (call.empty() || call[0] != kDirectCall) return std::nullopt;
  return address + load_unaligned<int32_t>(&call[1]);
}

const Architecture kX86_64Architecture{
    .pc_register = kRip,
    .sp_register = kRsp,
    .fp_register = kRbp,
    .code_address_mask = kAddressMask,
    .step_without_cfi = step_x86_64,
    .frame_search = &kX86_64FrameSearch,
};

}  // namespace sonde
