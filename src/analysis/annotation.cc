#include "analysis/annotation.h"

#include <algorithm>

#include "base/text.h"

namespace sonde {

Annotation annotate(const Profile& profile, const Selection& selection, FunctionId function,
                    Inlined inlined) {
  Annotation annotation{function};
  std::vector<Annotation::Cost*> counted;  // so that recursion counts a sample once
  selection.for_each_stack([&](StackId stack, const Amount& amount) {
    counted.clear();
    bool is_in_innermost_code = true;
    for (StackId at = stack; at; at = profile.stacks[at].caller) {
      const Frame& frame = profile.frame_of(at);
      const auto count = [&](Annotation::Cost& cost, bool is_self) {
        if (std::ranges::count(counted, &cost) != 0) return;
        counted.push_back(&cost);
        cost.total += amount.weight;
        if (is_self) cost.self += amount.weight;
      };
      if (frame.function == function) {
        const bool is_self = inlined == Inlined::kAsFrames ? at == stack : is_in_innermost_code;
        count(annotation.cost, is_self);
        if (frame.line != 0) count(annotation.files[frame.file][frame.line].cost, is_self);
        // An instruction's time is its own, whichever function it was written in.
        if (frame.symbol && frame.address) {
          count(annotation.code[frame.symbol].costs[*frame.address], is_in_innermost_code);
        }
      }
      if (frame.inline_depth == 0) is_in_innermost_code = false;
    }
  });
  return annotation;
}

void add_source_text(std::map<uint32_t, Annotation::Line>& lines, std::string_view source) {
  constexpr uint32_t kContextLines = 3;
  const std::map<uint32_t, Annotation::Line> with_cost = lines;
  for (uint32_t number = 1; !source.empty(); ++number) {
    std::string_view text = take_until(source, '\n');
    if (text.ends_with('\r')) text.remove_suffix(1);
    const auto near = with_cost.lower_bound(number - std::min(number, kContextLines));
    if (near != with_cost.end() && near->first <= number + kContextLines) lines[number].text = text;
  }
}

// A caller's address lies inside its call instruction, not at its start.
void add_instructions(Annotation::Code& code, std::vector<Annotation::Instruction> instructions,
                      ModuleOffset end) {
  code.instructions = std::move(instructions);
  for (const auto& [address, cost] : code.costs) {
    const auto after =
        std::ranges::upper_bound(code.instructions, address, {}, &Annotation::Instruction::address);
    if (after == code.instructions.begin() || address >= end) continue;
    (after - 1)->cost.self += cost.self;
    (after - 1)->cost.total += cost.total;
  }
}

}  // namespace sonde
