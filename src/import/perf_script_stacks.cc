#include "import/perf_script_stacks.h"

#include "symbols/demangle.h"

namespace sonde {

// Most lines come again and again, and are parsed once. Most also have the same caller as the last
// time, which spares hashing them.
bool ScriptStacks::add_frame(std::string_view line) {
  constexpr Entry kNoFrame{.is_inlined = true};
  uint32_t index = known_lines_.empty() ? 0 : known_lines_[last_line_].next_line;
  if (known_lines_.empty() || known_lines_[index].text != line) {
    const StringId id = texts_.intern(line);
    index = id.index();
    if (index == known_lines_.size()) {
      const std::optional<ScriptFrame> frame = parse_script_frame(line);
      known_lines_.push_back({texts_[id], frame ? make_entry(*frame) : kNoFrame});
    }
    known_lines_[last_line_].next_line = index;
  }
  last_line_ = index;
  const Entry entry = known_lines_[index].entry;
  if (entry.frame) entries_.push_back(entry);
  return entry != kNoFrame;
}

ScriptStacks::Entry ScriptStacks::make_entry(const ScriptFrame& frame) {
  constexpr uint64_t kFirstKernelAddress = uint64_t{0xffff} << 48;
  if (frame.address == 0 && frame.symbol.empty()) return {};
  const bool is_mangled = frame.symbol.starts_with("_Z") || frame.symbol.starts_with("_R");
  const std::string name = is_mangled ? demangle(frame.symbol) : std::string(frame.symbol);
  // perf names a module of the kernel as "[ext4]".
  const bool is_in_kernel = frame.address >= kFirstKernelAddress && !frame.is_inlined;
  const std::string path = is_in_kernel && frame.path.empty() ? "[kernel.kallsyms]"
                           : is_in_kernel && frame.path.starts_with('[') &&
                                   !frame.path.starts_with("[kernel") &&
                                   !frame.path.starts_with("[v") && frame.path.ends_with(']')
                               ? std::string(frame.path.substr(1, frame.path.size() - 2)) + ".ko"
                               : std::string(frame.path);
  return {code_.frame({.function = name, .module = code_.module(path), .address = frame.address}),
          frame.is_inlined};
}

void ScriptStacks::add_source_line(const ScriptSourceLine& source) {
  if (entries_.empty()) return;
  Entry& entry = entries_.back();
  entry.is_inlined |= source.is_inlined;
  if (source.line == 0) return;
  NamedFrame named = code_.describe(entry.frame);
  named.file = source.file;
  named.line = source.line;
  entry.frame = code_.frame(named);
}

StackId ScriptStacks::take_stack(bool is_cut) {
  constexpr ptrdiff_t kKernelsDepthLimit = 127;
  is_cut |= std::ssize(entries_) >= kKernelsDepthLimit &&
            std::ranges::count(entries_, false, &Entry::is_inlined) == kKernelsDepthLimit;
  if (is_cut) entries_.push_back({code_.label(kTruncatedName)});
  size_t depth = 0;
  while (depth < std::min(entries_.size(), last_stack_.size()) &&
         last_stack_[depth].first == entries_[entries_.size() - 1 - depth]) {
    ++depth;
  }
  last_stack_.resize(depth);
  StackId stack = depth == 0 ? StackId() : last_stack_.back().second;
  for (size_t at = entries_.size() - depth; at-- > 0;) {
    FrameId frame = entries_[at].frame;
    // perf also marks a function whose name in the debug information is not that of its symbol.
    if (entries_[at].is_inlined && stack &&
        profile_.frame_of(stack).address == profile_.frames[frame].address) {
      frame = code_.inlined_into(profile_.stacks[stack].frame, frame);
    }
    stack = code_.call(stack, frame);
    last_stack_.emplace_back(entries_[at], stack);
  }
  entries_.clear();
  return stack;
}

}  // namespace sonde
