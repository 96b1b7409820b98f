#pragma once

#include <string>
#include <vector>

#include "object/object_file.h"

namespace sonde {

struct Instruction {
  ModuleOffset address;
  std::string intel_text;  // on other processors than x86, the only syntax
  std::string att_text;
};

struct Disassembly {
  std::string arch_name;
  bool has_att_syntax = false;
  std::vector<Instruction> instructions;
  ModuleOffset end;  // of the last instruction, which may lie past the range
};

// Bytes that cannot be decoded appear as ".byte". Throws if the binary has no code there, or is for
// an unknown processor.
Disassembly disassemble(const ObjectFile& binary, Range<ModuleOffset> range);

}  // namespace sonde
