// A thread that is asleep shows only its stack pointer and its program counter. So what a function
// keeps in the frame pointer or the link register has to be found from its callers' frames.
#include "unwind/aarch64.h"

namespace sonde::aarch64 {
namespace {

using Evidence = FrameGuess::Evidence;

struct Place {
  const CodeRegion* region = nullptr;
  RuntimeAddress address;
};

// A PLT stub is followed into `library`. Nothing if it leads elsewhere.
std::optional<Place> behind_stub(Place target, const CodeRegion& library) {
  BinaryCfi* cfi = target.region->cfi;
  const std::string_view name =
      cfi ? cfi->imported_name(target.region->to_elf(target.address)) : "";
  if (name.empty()) return target;
  const std::optional<ElfAddress> address = library.cfi->exported_address(name);
  if (!address) return std::nullopt;
  return Place{&library, library.range.begin + (*address - library.elf_start)};
}

std::optional<Place> callee_before(Place return_address, const CodeRegion& library) {
  const auto callee = direct_callee(*return_address.region, return_address.address);
  return callee ? behind_stub({return_address.region, *callee}, library) : std::nullopt;
}

std::optional<Place> return_address_in(uint64_t slot, const StackMemory& memory,
                                       const CodeMap& code) {
  const RuntimeAddress address{memory.read(slot).value_or(0) & kAddressMask};
  const CodeRegion* region = code.find(address - 1);
  if (!region || !may_follow_call(*region, address)) return std::nullopt;
  return Place{region, address};
}

// Finds where a function calls a leaf, given where that function has saved its own return address.
class CallSearch {
 public:
  CallSearch(Place leaf, uint64_t slot_above_sp) : leaf_(leaf), slot_above_sp_(slot_above_sp) {}

  void search(Place function, int tail_calls_left = 2) {
    constexpr uint64_t kLongestFunctionBytes = 64 * kKiB;
    const CodeRegion& region = *function.region;
    const auto match =
        region.cfi ? region.cfi->find(region.to_elf(function.address)) : std::nullopt;
    if (!match || match->fde.range.size() > kLongestFunctionBytes) return;
    const Range<RuntimeAddress> own{
        function.address,
        function.address + (match->fde.range.end - region.to_elf(function.address))};
    for (RuntimeAddress at = own.begin; at < own.end; at = at + kInstructionBytes) {
      const std::optional<RuntimeAddress> target = branch_target(region, at);
      if (!target || own.contains(*target)) continue;
      const std::optional<Place> callee = behind_stub({&region, *target}, *leaf_.region);
      if (!callee) continue;
      if (!direct_callee(region, at + kInstructionBytes)) {
        if (tail_calls_left > 0) search(*callee, tail_calls_left - 1);
      } else if (callee->address == leaf_.address) {
        consider({&region, at}, own.begin);
      }
    }
  }

  // Nothing if there is none, or if two functions have one.
  std::optional<RuntimeAddress> return_address() const {
    return function_count_ == 1 ? std::optional(return_address_) : std::nullopt;
  }
  bool has_several_calls() const { return has_several_calls_; }

 private:
  void consider(Place call, RuntimeAddress function_start) {
    const ElfAddress address = call.region->to_elf(call.address);
    const auto match = call.region->cfi->find(address);
    const auto rule = match ? compile_rule(*match->section, match->fde, address) : std::nullopt;
    const auto saved = rule ? rule->saved_offset_of(kLinkRegister) : std::nullopt;
    if (!saved || (rule->cfa_register == kStackPointer &&
                   static_cast<uint64_t>(rule->cfa_operand) + *saved != slot_above_sp_)) {
      return;
    }
    const bool is_new = function_start != function_start_;
    function_count_ += is_new;
    has_several_calls_ |= !is_new && return_address_ != call.address + kInstructionBytes;
    function_start_ = function_start;
    return_address_ = call.address + kInstructionBytes;
  }

  const Place leaf_;
  const uint64_t slot_above_sp_;
  RuntimeAddress function_start_;
  RuntimeAddress return_address_;
  int function_count_ = 0;
  bool has_several_calls_ = false;
};

// The caller's frame has a return address, the call before that leads to the caller, and the
// caller's code has the call of the leaf. A caller that was called through a pointer cannot be
// named so. It is left out, as if it had ended in a tail call.
std::optional<Evidence> leave_leaf(RuntimeAddress leaf_start, Cursor& cursor,
                                   const StackMemory& memory, const CodeMap& code) {
  constexpr uint64_t kLargestFrameBytes = 4 * kKiB;
  const Place leaf{cursor.region, leaf_start};
  const uint64_t sp = cursor.registers.get(kStackPointer);
  for (uint64_t slot = sp; slot < sp + kLargestFrameBytes && memory.read(slot); slot += 8) {
    const std::optional<Place> outer = return_address_in(slot, memory, code);
    const std::optional<Place> caller = outer ? callee_before(*outer, *leaf.region) : std::nullopt;
    if (!caller) continue;
    CallSearch calls(leaf, slot - sp);
    calls.search(*caller);
    if (!calls.return_address()) continue;
    cursor.pc = *calls.return_address();
    cursor.pc_is_exact = false;
    cursor.line_is_unknown = calls.has_several_calls();
    cursor.registers.set(kFramePointer, slot - 8);
    return Evidence::kCertain;
  }
  // GCC puts the record at the bottom of a frame.
  const bool has_record = return_address_in(sp + 8, memory, code) && memory.read(sp) > sp &&
                          leave_frame_record(sp, cursor, memory) == Step::kMoved;
  return has_record ? std::optional(Evidence::kLikely) : std::nullopt;
}

// How far the prologue leaves the stack pointer below the frame pointer.
uint64_t bytes_below_record(const CodeRegion& region, RuntimeAddress start, RuntimeAddress pc) {
  constexpr uint64_t kLongestPrologueBytes = 128;
  std::optional<uint64_t> bytes;
  for (RuntimeAddress at = start; at < std::min(pc, start + kLongestPrologueBytes);
       at = at + kInstructionBytes) {
    const uint32_t instruction = instruction_at(region, at);
    const uint64_t number = uint64_t{instruction >> 10 & 0xfff} << (instruction >> 22 & 1) * 12;
    const uint32_t form = instruction & 0xff8003ff;
    if (form == 0x910003fd) bytes = number;             // add x29, sp, #number
    if (form == 0xd10003ff && bytes) *bytes += number;  // sub sp, sp, #number
  }
  return bytes.value_or(0);
}

// The search starts above the variables, where earlier calls have left records of their own.
std::optional<FrameGuess> guess_frame(const Rule& /*rule*/, RuntimeAddress function_start,
                                      const Cursor& cursor, const StackMemory& memory,
                                      const CodeMap& code, uint64_t lowest) {
  const uint64_t expected = cursor.registers.get(kStackPointer) +
                            bytes_below_record(*cursor.region, function_start, cursor.pc);
  for (uint64_t record = (std::max(lowest, expected) + 7) / 8 * 8; memory.read(record + 8);
       record += 8) {
    const std::optional<Place> caller = return_address_in(record + 8, memory, code);
    if (!caller) continue;
    const std::optional<Place> callee = callee_before(*caller, *cursor.region);
    const bool is_likely = record == expected || (callee && callee->address == function_start);
    return FrameGuess{record, is_likely ? Evidence::kLikely : Evidence::kWeak};
  }
  return std::nullopt;
}

}  // namespace

const FrameSearch kFrameSearch{guess_frame, may_follow_call, direct_callee, leave_leaf};

}  // namespace sonde::aarch64
