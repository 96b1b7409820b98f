#include "import/valgrind_frames.h"

#include "base/text.h"

namespace sonde {

FrameId parse_valgrind_frame(std::string_view text, CodeBuilder& code) {
  NamedFrame frame;
  if (std::string_view rest = text; text.starts_with("0x")) {
    if (const auto address = parse_integer<uint64_t>(take_until(rest, ':'), 16)) {
      frame.address = *address;
      text = trim(rest);
    }
  }
  if (const size_t open = start_of_last_group(text); open != std::string_view::npos) {
    std::string_view place = text.substr(open + 1, text.size() - open - 2);
    if (place.starts_with("in ")) {
      frame.module = code.module(place.substr(3));
      text = text.substr(0, open - 1);
    } else if (const std::optional<uint32_t> last = take_last_number(place)) {
      frame.line = take_last_number(place).value_or(*last);
      if (place != "???") frame.file = place;
      text = text.substr(0, open - 1);
    }
  }
  text = text.substr(0, text.find("@@"));  // a symbol's version
  if (text != "???") frame.function = text;
  return code.frame(frame);
}

// An inlined call has its caller's address. So does a recursion, but with the same frame.
StackId add_valgrind_stack(std::span<const FrameId> outermost_first, const Profile& profile,
                           CodeBuilder& code) {
  StackId stack;
  FrameId physical;
  bool starts_unnamed = false;
  for (const FrameId id : outermost_first) {
    const Frame frame = profile.frames[id];
    // Valgrind walks on into the program's arguments.
    if (starts_unnamed && profile.name_of(frame.function) == "_start") stack = {};
    if (!stack) starts_unnamed = !profile.functions[frame.function].is_named;
    const bool is_inlined = stack && physical != id && frame.address && frame.address->value != 0 &&
                            frame.address == profile.frames[physical].address;
    if (!is_inlined) physical = id;
    stack = code.call(stack, is_inlined ? code.inlined_into(profile.stacks[stack].frame, id) : id);
  }
  return stack;
}

}  // namespace sonde
