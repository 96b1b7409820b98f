#include "symbols/disassembler.h"

#include <capstone/capstone.h>

#include <algorithm>

#include "base/error.h"

namespace sonde {
namespace {

struct Processor {
  std::string_view name;
  cs_arch arch;
  cs_mode mode;
};

constexpr std::array kProcessors = {
    Processor{"x86_64", CS_ARCH_X86, CS_MODE_64},
    Processor{"i686", CS_ARCH_X86, CS_MODE_32},
    Processor{"aarch64", CS_ARCH_ARM64, CS_MODE_ARM},
};

class Decoder {
 public:
  Decoder(const Processor& processor, bool att_syntax) {
    if (cs_open(processor.arch, processor.mode, &handle_) != CS_ERR_OK) {
      fail("Capstone was built without {}", processor.name);
    }
    cs_option(handle_, CS_OPT_SKIPDATA, CS_OPT_ON);
    if (att_syntax) cs_option(handle_, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    instruction_ = cs_malloc(handle_);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() {
    cs_free(instruction_, 1);
    cs_close(&handle_);
  }

  // Returns the text and the size, which is 0 at the end of `code`.
  std::pair<std::string, size_t> decode(Bytes code, ModuleOffset address) {
    const uint8_t* next = code.data();
    size_t size = code.size();
    if (!cs_disasm_iter(handle_, &next, &size, &address.value, instruction_)) return {};
    const std::string_view operands = instruction_->op_str;
    return {fmt::format("{}{}{}", instruction_->mnemonic, operands.empty() ? "" : " ", operands),
            instruction_->size};
  }

 private:
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
};

}  // namespace

Disassembly disassemble(const ObjectFile& binary, Range<ModuleOffset> range) {
  const auto* processor = std::ranges::find(kProcessors, binary.arch_name(), &Processor::name);
  if (processor == kProcessors.end()) {
    fail("cannot disassemble {}: it is for an unknown processor", binary.path());
  }
  Bytes code = binary.bytes_from(binary.base_address() + range.begin.value);
  if (code.empty()) fail("{} has no code at {:#x}", binary.path(), range.begin.value);

  Disassembly result{std::string(processor->name), processor->arch == CS_ARCH_X86, {}, range.begin};
  Decoder intel(*processor, false);
  Decoder att(*processor, result.has_att_syntax);
  while (result.end < range.end) {
    auto [text, size] = intel.decode(code, result.end);
    if (size == 0) break;
    result.instructions.push_back(
        {result.end, std::move(text), att.decode(code, result.end).first});
    result.end = result.end + size;
    code = code.subspan(size);
  }
  return result;
}

}  // namespace sonde
