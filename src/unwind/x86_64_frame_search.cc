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

// What the prologue subtracts from rsp for the function's variables; 0 if that is not found.
uint64_t variable_bytes(const CodeRegion& region, RuntimeAddress start, RuntimeAddress pc) {
  std::string_view code =
      as_text(region.code_at(start, std::min(pc - start, kLongestPrologueBytes)));
  const size_t frame_set_up = code.find("\x48\x89\xe5"sv);  // mov %rsp,%rbp
  if (frame_set_up == std::string_view::npos) return 0;
  code = code.substr(frame_set_up, kLongestFrameSetUpBytes);
  for (; code.size() >= 4; code.remove_prefix(1)) {
    if (code.starts_with("\x48\x83\xc4\x80"sv)) return 128;  // add $-128,%rsp
    if (code.starts_with("\x48\x83\xec"sv) && code[3] > 0) return code[3];
    if (code.starts_with("\x48\x81\xec"sv) && code.size() >= 7) {
      return load_unaligned<uint32_t>(&as_bytes(code)[3]);
    }
  }
  return 0;
}

// Between the saved rbp and the variables.
uint64_t saved_register_bytes(const Rule& rule) {
  int64_t lowest = -16;
  for (const RegisterRule& saved : std::span(rule.registers).first(rule.register_count)) {
    if (saved.kind == RegisterRule::Kind::kSavedAtOffset)
      lowest = std::min<int64_t>(lowest, saved.operand);
  }
  return -16 - lowest;
}

}  // namespace

// The search starts above the variables, where earlier calls have left return addresses of their
// own. Within a fixed frame, any call will do. Beyond it, as after alloca, only a call of this very
// function does.
std::optional<uint64_t> find_x86_64_frame(const Rule& rule, RuntimeAddress function_start,
                                          const Cursor& cursor, const StackMemory& memory,
                                          const CodeMap& code) {
  const uint64_t lowest = cursor.registers.get(stack_pointer_number(Arch::kX86_64)) +
                          saved_register_bytes(rule) +
                          variable_bytes(*cursor.region, function_start, cursor.pc);
  for (uint64_t frame = lowest; const std::optional<uint64_t> word = memory.read(frame + 8);
       frame += 8) {
    const RuntimeAddress return_address{*word};
    const CodeRegion* caller = code.find(return_address - 1);
    if (!caller) continue;
    if (direct_callee(*caller, return_address) == function_start ||
        (frame - lowest <= kUsualSlackBytes && frame % 16 == 0 &&
         may_follow_call(*caller, return_address))) {
      return frame;
    }
  }
  return std::nullopt;
}

}  // namespace sonde
