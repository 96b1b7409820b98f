#include "agent/quick_rule.h"

#include <dwarf.h>

#include <utility>

#include "agent/loaded_object.h"
#include "agent/process.h"
#include "agent/processor_frames.h"
#include "agent/readable_stack.h"

namespace sonde::agent {
namespace {

using Kind = QuickRule::Kind;

// The offset, if the expression is "fp + offset" and then `ending`.
std::optional<int64_t> offset_from_fp(const Rule& rule, int32_t expression,
                                      std::string_view ending) {
  QuietByteReader block(rule.section->bytes.subspan(expression));
  QuietByteReader reader(block.take(block.uleb128()));
  if (reader.u8() != DW_OP_breg0 + kHostFp) return std::nullopt;
  const int64_t offset = reader.sleb128();
  return as_text(reader.take_rest()) == ending ? std::optional(offset) : std::nullopt;
}

// False if the rule needs more than a quick one can say.
bool reduce(const Rule& rule, QuickRule& quick) {
  if (rule.is_signal_frame) return false;
  if (rule.cfa_is_expression) {
    constexpr char kDereference = DW_OP_deref;
    const auto offset = offset_from_fp(rule, rule.cfa_operand, {&kDereference, 1});
    if (!offset) return false;
    quick.kind = Kind::kThroughFp;
    quick.cfa_offset = static_cast<int32_t>(*offset);
  } else if (rule.cfa_register == kHostSp || rule.cfa_register == kHostFp) {
    quick.kind = rule.cfa_register == kHostSp ? Kind::kFromSp : Kind::kFromFp;
    quick.cfa_offset = rule.cfa_operand;
  } else {
    return false;
  }

  bool has_return_address = false;
  for (const RegisterRule& saved : std::span(rule.registers).first(rule.register_count)) {
    const bool is_saved = saved.kind == RegisterRule::Kind::kSavedAtOffset;
    if (saved.number == rule.return_register) {
      has_return_address = is_saved && quick.return_slot.set(saved.operand);
    }
    if (saved.number == kHostSp) return false;
    if (saved.number != kHostFp) continue;
    if (quick.kind == Kind::kThroughFp) {
      if (saved.kind != RegisterRule::Kind::kSavedAtExpression ||
          offset_from_fp(rule, saved.operand, "") != 0) {
        return false;
      }
    } else if (is_saved && saved.operand < -8 && std::in_range<SavedOffset>(saved.operand)) {
      quick.saved_fp_offset = static_cast<SavedOffset>(saved.operand);
    } else {
      return false;
    }
  }
  return has_return_address &&
         (quick.kind != Kind::kFromSp || quick.cfa_offset + quick.return_slot.offset() >= 0);
}

}  // namespace

QuickRule compile_quick_rule(uint64_t return_address) {
  QuickRule quick{return_address};
  if (return_address == process.context_return_address) return {return_address, 0, 0, Kind::kRoot};
  const std::optional<LoadedObject> object = LoadedObject::holding(return_address - 1);
  const Elf64_Phdr* segment = object ? object->segment_holding(return_address - 1) : nullptr;
  CfiSection frames;
  if (const auto rule = object ? object->rule_at(return_address - 1, frames) : std::nullopt) {
    if (rule->is_root) {
      quick.kind = Kind::kRoot;
    } else if (!reduce(*rule, quick)) {
      quick.kind = Kind::kNeedsGeneral;
    }
  } else if (process.loader_code.contains(return_address)) {
    quick.kind = Kind::kRoot;  // its entry code, which runs the constructors, has no CFI
  } else if (!object || (segment && (segment->p_flags & PF_X))) {
    quick = quick_rule_without_cfi(return_address);
  } else {
    quick.kind = Kind::kNoCaller;
  }
  return quick;
}

}  // namespace sonde::agent
