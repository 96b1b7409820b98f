#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/call_tree.h"

namespace sonde {

// One function's weight, by source line and by instruction.
struct Annotation {
  struct Cost {
    int64_t self = 0;
    int64_t total = 0;  // with what was called from there
  };
  struct Line {
    Cost cost;
    std::optional<std::string> text;
  };
  struct Instruction {
    ModuleOffset address;
    std::string text;
    Cost cost;
  };
  // The machine code of the function, or of one that it was inlined into.
  struct Code {
    std::map<ModuleOffset, Cost> costs;
    std::vector<Instruction> instructions;
    std::string problem;  // why there are no instructions
  };

  FunctionId function;
  Cost cost;
  std::map<StringId, std::map<uint32_t, Line>> files;
  std::map<SymbolId, Code> code;
};

// Gives the costs alone. The texts come from files, which analysis does not read.
Annotation annotate(const Profile& profile, const Selection& selection, FunctionId function,
                    Inlined inlined);

// Adds the text of the lines that have a cost, and of a few around them.
void add_source_text(std::map<uint32_t, Annotation::Line>& lines, std::string_view source);
// `end` is where the last instruction ends.
void add_instructions(Annotation::Code& code, std::vector<Annotation::Instruction> instructions,
                      ModuleOffset end);

}  // namespace sonde
