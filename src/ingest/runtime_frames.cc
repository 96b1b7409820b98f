#include "ingest/runtime_frames.h"

#include <algorithm>

#include "os/shared_segment.h"
#include "runtimes/frame_list.h"

namespace sonde {
namespace {

std::string_view take_text(std::string_view& rest, size_t size) {
  const std::string_view text = rest.substr(0, size);
  rest.remove_prefix(text.size());
  return text;
}

const MappedFile* file_of(const UnwoundFrame& frame) {
  return frame.region ? static_cast<const Mapping*>(frame.region)->file : nullptr;
}

}  // namespace

std::vector<RuntimeFrames::Placed> RuntimeFrames::read_entries(std::string_view entries) {
  std::vector<Placed> frames;
  size_t marked_count = 0;
  std::string_view file;
  while (entries.size() >= sizeof(FrameListEntry)) {
    const auto entry = take_fields<FrameListEntry>(entries);
    if (entry.name_bytes == 0) {
      while (marked_count < frames.size()) {
        frames[marked_count++].stack_address = entry.stack_address;
      }
      continue;
    }
    const std::string_view name = take_text(entries, entry.name_bytes);
    if (entry.file_bytes != FrameListEntry::kSameFile) file = take_text(entries, entry.file_bytes);
    frames.push_back({modules_.source_frame({Language::kPython, name, file, entry.line})});
  }
  return frames;
}

FrameId RuntimeFrames::frame_of_entry(std::string_view entry) {
  const std::vector<Placed> frames = read_entries(entry);
  return frames.empty() ? FrameId() : frames[0].frame;
}

RuntimeFrames::Stack RuntimeFrames::merge(std::string_view list,
                                          std::span<const UnwoundFrame> natives,
                                          const AddressSpace& code) {
  if (list.size() < sizeof(FrameListHead)) return {};
  const RuntimeAddress eval_function{load_unaligned<uint64_t>(as_bytes(list).data())};
  Stack stack{.is_whole = list[offsetof(FrameListHead, is_whole)] != 0};
  const Mapping* interpreter = code.find(eval_function);
  if (!interpreter || !interpreter->file) return {};
  std::vector<Placed> pending = read_entries(list.substr(sizeof(FrameListHead)));
  if (pending.empty()) return {};

  std::vector<uint64_t> eval_sps;  // outermost first
  Range<uint64_t> interpreter_sps{UINT64_MAX, 0};
  for (size_t i = natives.size(); i-- > 0;) {
    const UnwoundFrame& native = natives[i];
    if (native.function_start == eval_function) eval_sps.push_back(native.sp);
    if (file_of(native) != interpreter->file) continue;
    interpreter_sps = {native.sp, std::max(interpreter_sps.end, native.sp)};
  }
  // Old interpreters make one native call for each frame. The innermost may have none yet. If they
  // cannot be paired, the native frames among them have no known place, and are left out.
  const bool is_counted = pending[0].stack_address == 0;
  const bool has_places = !is_counted || eval_sps.size() - pending.size() <= 1;
  for (size_t i = 0; is_counted && i < pending.size(); ++i) {
    pending[i].stack_address =
        has_places ? eval_sps[pending.size() - 1 - i] : interpreter_sps.begin;
  }

  // A list that is cut lacks its last mark. Those frames are run by the next native call outwards.
  const auto unmarked = std::ranges::find(pending, UINT64_MAX, &Placed::stack_address);
  const uint64_t last_mark = unmarked == pending.begin() ? 0 : (unmarked - 1)->stack_address;
  const auto outer_call = std::upper_bound(eval_sps.rbegin(), eval_sps.rend(), last_mark);
  for (auto frame = unmarked; outer_call != eval_sps.rend() && frame != pending.end(); ++frame) {
    frame->stack_address = *outer_call;
  }

  const auto add_interpreted_above = [&](uint64_t sp) {
    for (; !pending.empty() && pending.back().stack_address > sp; pending.pop_back()) {
      stack.frames.push_back({pending.back().frame});
    }
  };
  for (size_t i = natives.size(); i-- > 0;) {
    const UnwoundFrame& native = natives[i];
    const bool is_among_calls = interpreter_sps.contains(native.sp);
    // Generated code there is a trampoline, as of `python -X perf` or of a ctypes callback.
    if (file_of(native) == interpreter->file ||
        (is_among_calls && (!has_places || !file_of(native)))) {
      continue;
    }
    add_interpreted_above(native.sp);
    stack.frames.push_back({.native = &native});
  }
  add_interpreted_above(0);
  return stack;
}

}  // namespace sonde
