#include <dwarf.h>
#include <elf.h>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "base/error.h"
#include "base/hash_map.h"
#include "object/debug_section.h"
#include "object/plt_stubs.h"
#include "unwind/aarch64.h"
#include "unwind/code_map.h"
#include "unwind/x86_64.h"

namespace sonde {
namespace {

std::string cfi_instruction(char opcode, unsigned register_number, uint64_t operand) {
  std::string bytes{opcode, static_cast<char>(register_number)};
  protozero::add_varint_to_buffer(&bytes, operand);  // which is a ULEB128
  return bytes;
}

// Both count saved registers in words below the CFA.
std::string go_rule_on_x86_64(uint64_t frame_bytes) {
  return cfi_instruction(DW_CFA_def_cfa, kRsp, frame_bytes + 8) +
         cfi_instruction(DW_CFA_offset_extended, kRip, 1) +
         (frame_bytes != 0 ? cfi_instruction(DW_CFA_offset_extended, kRbp, 2) : "");
}

// The return address is at the bottom of the frame, and the frame pointer just below that.
std::string go_rule_on_aarch64(uint64_t frame_bytes) {
  std::string rule = cfi_instruction(DW_CFA_def_cfa, aarch64::kStackPointer, frame_bytes);
  if (frame_bytes == 0) return rule;
  return rule + cfi_instruction(DW_CFA_offset_extended, aarch64::kLinkRegister, frame_bytes / 8) +
         cfi_instruction(DW_CFA_offset_extended, aarch64::kFramePointer, frame_bytes / 8 + 1);
}

// The call frame information of an ELF binary. Each table is read when it is first needed.
class ElfCfi final : public BinaryCfi {
 public:
  ElfCfi(const ElfFile& file, std::function<SharedObject()> find_debug_file)
      : file_(file), find_debug_file_(std::move(find_debug_file)) {}

  std::optional<Match> find(ElfAddress address) override {
    if (!file_.is_64_bit()) return std::nullopt;
    if (!eh_frame_) {
      eh_frame_ = read_eh_frame();
      if (arch_ != Arch::kOther) go_functions_ = file_.find_go_functions();
    }
    if (const auto function = go_functions_ ? go_functions_->function_at(address) : std::nullopt) {
      return match_in_go(*function, address);
    }
    if (const auto fde = eh_frame_->find(address)) return Match{&eh_frame_->section(), *fde};
    if (!debug_frame_) debug_frame_ = read_debug_frame();
    if (const auto fde = debug_frame_->find(address)) return Match{&debug_frame_->section(), *fde};
    return std::nullopt;
  }

  ElfAddress entry_point() const override { return file_.entry_point(); }

  bool has_frame_pointer_at(ElfAddress address) const override {
    const auto function = go_functions_ ? go_functions_->function_at(address) : std::nullopt;
    return function && go_functions_->frame_bytes_at(*function, address) != 0;
  }

  std::string_view imported_name(ElfAddress stub) override {
    if (!imports_) {
      imports_.emplace();
      for (const PltStub& one : find_plt_stubs(file_)) imports_->emplace(one.range.begin, one.name);
    }
    const auto found = imports_->find(stub);
    return found != imports_->end() ? found->second : "";
  }

  std::optional<ElfAddress> exported_address(std::string_view name) override {
    const auto [known, is_new] = exports_.try_emplace(std::string(name));
    if (is_new) known->second = file_.exported_address(name);
    return known->second;
  }

 private:
  // Its instructions hold for this address alone, and until the next call. Go keeps frame pointers,
  // and those are followed where a function has changed stacks.
  std::optional<Match> match_in_go(const go::FunctionTable::Function& function,
                                   ElfAddress address) {
    using enum go::FunctionTable::Frame;
    const go::FunctionTable::Frame frame = go_functions_->frame_of(function);
    if (frame == kSwitchesStack) return std::nullopt;
    const uint32_t frame_bytes = *go_functions_->frame_bytes_at(function, address);
    const Cie cie{.code_alignment = 1,
                  .data_alignment = -8,
                  .return_register = arch_ == Arch::kAarch64 ? aarch64::kLinkRegister : kRip};
    go_rule_ =
        arch_ == Arch::kAarch64 ? go_rule_on_aarch64(frame_bytes) : go_rule_on_x86_64(frame_bytes);
    if (frame == kOutermost) go_rule_ += {DW_CFA_undefined, static_cast<char>(cie.return_register)};
    go_section_.bytes = as_bytes(go_rule_);
    return Match{&go_section_, {cie, function.range, go_section_.bytes}};
  }

  // The program headers come first: they are what the loader believes, and cannot be stripped.
  CfiTable read_eh_frame() const {
    for (const ElfSegment& segment : file_.segments()) {
      if (segment.type != PT_GNU_EH_FRAME) continue;
      const LinkerTable table({file_.bytes_from(segment.address), segment.address});
      if (const std::optional<ElfAddress> address = table.frames_address()) {
        return CfiTable({file_.bytes_from(*address), *address}, table);
      }
    }
    const ElfSection* section = file_.section(".eh_frame");
    return section ? CfiTable({section->bytes, section->address}) : CfiTable();
  }

  CfiTable read_debug_frame() {
    const bool look_further = find_debug_file_ && !has_debug_section(file_, ".debug_frame");
    const SharedElf debug_file = look_further ? as_elf(find_debug_file_()) : nullptr;
    const ElfFile* holder = look_further ? debug_file.get() : &file_;
    try {
      if (holder) debug_frame_bytes_ = DebugSection(*holder, ".debug_frame").plain_copy();
    } catch (const Error&) {
      return {};  // the stacks that needed it show as truncated
    }
    return CfiTable({.bytes = debug_frame_bytes_.bytes(), .is_debug_frame = true});
  }

  const ElfFile& file_;
  const Arch arch_ = arch_from_name(file_.arch_name());
  std::function<SharedObject()> find_debug_file_;
  std::optional<CfiTable> eh_frame_;
  std::optional<CfiTable> debug_frame_;
  Blob debug_frame_bytes_;
  std::optional<go::FunctionTable> go_functions_;
  std::string go_rule_;
  CfiSection go_section_;
  std::optional<HashMap<ElfAddress, std::string_view>> imports_;
  HashMap<std::string, std::optional<ElfAddress>> exports_;
};

}  // namespace

std::unique_ptr<BinaryCfi> ElfFile::open_cfi(std::function<SharedObject()> find_debug_file) const {
  return std::make_unique<ElfCfi>(*this, std::move(find_debug_file));
}

}  // namespace sonde
