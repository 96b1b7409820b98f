// A thread that is asleep shows only its stack pointer and its program counter. If a function
// keeps its frame in rbp, and no callee has saved rbp, the frame has to be found.
#include <algorithm>

#include "unwind/x86_64.h"

namespace sonde {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestPrologueBytes = 512;
constexpr size_t kLongestFrameSetUpBytes = 96;
// Arguments that were pushed for the current call, and padding.
constexpr uint64_t kUsualSlackBytes = 64;
constexpr size_t kLongestTailCallerBytes = 2048;
constexpr size_t kLongestScannedBytes = 16384;

// The code after the function has set rbp; empty if that is not found.
std::string_view frame_set_up(const CodeRegion& region, RuntimeAddress start, RuntimeAddress pc) {
  const std::string_view code =
      as_text(region.code_at(start, std::min(pc - start, kLongestPrologueBytes)));
  const size_t at = code.find("\x48\x89\xe5"sv);  // mov %rsp,%rbp
  return at == std::string_view::npos ? ""sv : code.substr(at, kLongestFrameSetUpBytes);
}

// What the prologue subtracts from rsp for the function's variables; 0 if that is not found.
uint64_t variable_bytes(std::string_view code) {
  for (; code.size() >= 4; code.remove_prefix(1)) {
    if (code.starts_with("\x48\x83\xc4\x80"sv)) return 128;  // add $-128,%rsp
    if (code.starts_with("\x48\x83\xec"sv) && code[3] > 0) return code[3];
    if (code.starts_with("\x48\x81\xec"sv) && code.size() >= 7) {
      return load_unaligned<uint32_t>(&as_bytes(code)[3]);
    }
  }
  return 0;
}

// What the prologue rounds rsp down to a multiple of; 0 if it does not.
uint64_t alignment_bytes(std::string_view code) {
  for (; code.size() >= 7; code.remove_prefix(1)) {
    if (code.starts_with("\x48\x83\xe4"sv)) return static_cast<uint8_t>(-code[3]);
    if (code.starts_with("\x48\x81\xe4"sv)) return -load_unaligned<uint32_t>(&as_bytes(code)[3]);
  }
  return 0;
}

// Whether the code up to `pc` may have moved rsp by more than its prologue tells.
bool may_have_grown(const CodeRegion& region, RuntimeAddress start, RuntimeAddress pc) {
  Bytes code = region.code_at(start, std::min(pc - start, kLongestScannedBytes));
  if (code.size() != pc - start) return true;
  for (; code.size() >= 3; code = code.subspan(1)) {
    // sub or mov, from a register to rsp
    if ((code[0] & 0xfb) == 0x48 && (code[1] == 0x29 || code[1] == 0x89) &&
        (code[2] & 0xc7) == 0xc4) {
      return true;
    }
    // Large frames may be made a page at a time.
    if (as_text(code).starts_with("\x48\x81\xec\x00\x10\x00\x00"sv)) return true;
  }
  return false;
}

// A PLT stub does not say where it leads.
bool is_stub(const CodeRegion& region, RuntimeAddress start) {
  return as_text(region.code_at(start, 8)).find("\xff\x25"sv) != std::string_view::npos;
}

// Whether the code at `start` seems to hold a jump to `target`.
bool jumps_to(const CodeRegion& region, RuntimeAddress start, RuntimeAddress target) {
  for (RuntimeAddress at = start; at - start < kLongestTailCallerBytes; at = at + 1) {
    const Bytes jump = region.code_at(at, 5);
    if (jump.empty()) break;
    if ((jump[0] == 0xe9 && at + 5 + load_unaligned<int32_t>(&jump[1]) == target) ||
        (jump[0] == 0xeb && at + 2 + static_cast<int8_t>(jump[1]) == target)) {
      return true;
    }
  }
  return false;
}

// Between the saved rbp and the variables.
uint64_t saved_register_bytes(const Rule& rule) {
  int64_t lowest = -16;
  for (const RegisterRule& saved : std::span(rule.registers).first(rule.register_count)) {
    if (saved.kind == RegisterRule::Kind::kSavedAtOffset) {
      lowest = std::min<int64_t>(lowest, saved.operand);
    }
  }
  return -16 - lowest;
}

// The search starts above the variables, where earlier calls have left return addresses of their
// own.
std::optional<FrameGuess> guess_frame(const Rule& rule, RuntimeAddress function_start,
                                      const Cursor& cursor, const StackMemory& memory,
                                      const CodeMap& code, uint64_t lowest) {
  using enum FrameGuess::Evidence;
  const std::string_view set_up = frame_set_up(*cursor.region, function_start, cursor.pc);
  const uint64_t expected = cursor.registers.get(stack_pointer_number(Arch::kX86_64)) +
                            saved_register_bytes(rule) + variable_bytes(set_up);
  for (uint64_t frame = (std::max(lowest, expected) + 7) / 8 * 8;
       const std::optional<uint64_t> word = memory.read(frame + 8); frame += 8) {
    const RuntimeAddress return_address{*word};
    const CodeRegion* caller = code.find(return_address - 1);
    if (!caller || !may_follow_call(*caller, return_address)) continue;
    const std::optional<RuntimeAddress> callee = direct_callee(*caller, return_address);
    const bool is_near = frame - expected <= kUsualSlackBytes + alignment_bytes(set_up);
    const bool is_called = callee == function_start;
    if (!is_called && frame % 16 != 0) continue;
    const bool may_lead_here = is_near && (is_called || !callee || is_stub(*caller, *callee) ||
                                           jumps_to(*caller, *callee, function_start));
    if (!may_lead_here) return FrameGuess{frame, is_called ? kLikely : kWeak};
    const bool is_certain = frame == expected && alignment_bytes(set_up) == 0 &&
                            !may_have_grown(*cursor.region, function_start, cursor.pc);
    return FrameGuess{frame, is_certain ? kCertain : kLikely};
  }
  return std::nullopt;
}

}  // namespace

const FrameSearch kX86_64FrameSearch{guess_frame, may_follow_call, direct_callee};

}  // namespace sonde
