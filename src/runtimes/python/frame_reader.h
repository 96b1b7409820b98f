#pragma once

#include <algorithm>

#include "runtimes/frame_list.h"
#include "runtimes/python/interpreter.h"
#include "runtimes/python/line_tables.h"

namespace sonde::python {

struct Frame {
  uint64_t code = 0;
  int64_t offset = 0;  // in its bytecode; negative until it has begun
  uint64_t address = 0;
};

// Reads the frames of a thread that stands still: from a signal handler on it, from a call that it
// makes, or from outside while it sleeps. A signal can come while a frame is half made, so no
// pointer is trusted.
//
// `Memory` has `view(address, size)`, which is empty unless all of that can be read, and is valid
// until the next call.
template <class Memory>
class FrameReader {
 public:
  FrameReader(const Interpreter& interpreter, Memory& memory)
      : interpreter_(interpreter), layout_(interpreter.layout()), memory_(memory) {}

  // 0 if it cannot be read.
  template <class Word = uint64_t>
  Word read(uint64_t address) {
    Word word = 0;
    const std::string_view bytes = memory_.view(address, sizeof word);
    if (!bytes.empty()) __builtin_memcpy(&word, bytes.data(), sizeof word);
    return word;
  }

  uint64_t pthread_of(uint64_t thread_state) { return read(thread_state + layout_.pthread); }

  // The first PyThreadState that `is_wanted` accepts and that has frames, or 0. A thread has one in
  // each interpreter that it has used, and one for a thread that it is just starting.
  template <class IsWanted>
  uint64_t find_thread_state(IsWanted is_wanted) {
    // Places in _Py_DebugOffsets, which starts _PyRuntime.
    const auto given = [&](uint64_t place, uint64_t fixed) {
      return interpreter_.minor >= 13 ? read(interpreter_.runtime + place) : fixed;
    };
    int steps_left = 1 << 14;
    for (uint64_t one = read(interpreter_.runtime + given(40, layout_.first_interpreter));
         one != 0 && --steps_left > 0; one = read(one + given(64, layout_.next_interpreter))) {
      for (uint64_t thread = read(one + given(72, layout_.first_thread));
           thread != 0 && --steps_left > 0; thread = read(thread + layout_.next_thread)) {
        if (is_wanted(thread) && top_of(thread).frame != 0) return thread;
      }
    }
    return 0;
  }

  // Calls `on_frame(frame)` until that returns false, innermost first, and `on_mark(stack_address)`
  // as a FrameListEntry has it. Returns whether it came to the outermost.
  template <class OnFrame, class OnMark>
  bool walk(uint64_t thread_state, OnFrame on_frame, OnMark on_mark) {
    constexpr uint8_t kOwnedByCStack = 3;
    const uint32_t minor = interpreter_.minor;
    auto [frame, c_frame] = top_of(thread_state);
    for (int left = 1 << 16; frame != 0 && left > 0; frame = read(frame + layout_.caller), --left) {
      const uint8_t mark = minor >= 11 ? read<uint8_t>(frame + layout_.entry_mark) : 1;
      if (minor >= 12 && mark >= kOwnedByCStack) {
        on_mark(frame);
        continue;
      }
      const uint64_t code = read(frame + layout_.code) & ~uint64_t{3};  // 3.14 has flags there
      if (read(code + kTypeOffset) != interpreter_.code_type) return false;
      if (!on_frame(Frame{code, offset_in(frame, code), frame})) return false;
      if (minor >= 12 || mark == 0) continue;
      on_mark(c_frame);
      if (c_frame != 0) c_frame = outer_c_frame(c_frame);
    }
    return frame == 0;
  }

  // Differs between two code objects that have had one address, unless they are of one function.
  uint64_t identity_of(uint64_t code) {
    return code ^ read(code + layout_.name) * 31 ^ read(code + layout_.file) * 1021 ^
           read(code + layout_.lines) << 17 ^
           uint64_t { read<uint32_t>(code + layout_.first_line) } << 44;
  }

  // Adds the frame's entry. `last_file` is the string of the entry before. False if it is damaged.
  bool add_entry(const Frame& frame, uint64_t& last_file, ByteWriter& out) {
    const uint64_t name = read(frame.code + layout_.name);
    const uint64_t file = read(frame.code + layout_.file);
    if (name == file && name != 0) return true;  // a shim of the interpreter, around __init__
    const size_t start = out.size();
    FrameListEntry entry{.line = line_of(frame)};
    out.add_fields(entry);
    entry.name_bytes = add_text(name, out);
    entry.file_bytes = file == last_file ? FrameListEntry::kSameFile : add_text(file, out);
    last_file = file;
    const bool is_good = entry.name_bytes != 0 && !out.has_overflowed();
    is_good ? out.replace_fields(start, entry) : out.cut_to(start);
    return is_good;
  }

  // Returns the size of the list, which is 0 if no frame could be read.
  size_t write_list(uint64_t thread_state, std::span<char> buffer) {
    ByteWriter out(buffer);
    FrameListHead head{interpreter_.eval_function};
    out.add_fields(head);
    uint64_t last_file = 0;
    head.is_whole = walk(
        thread_state, [&](const Frame& frame) { return add_entry(frame, last_file, out); },
        [&](uint64_t stack_address) { out.add_fields(FrameListEntry{stack_address}); });
    out.replace_fields(0, head);
    return out.size() > sizeof head ? out.size() : 0;
  }

  // As UTF-8. Returns its size.
  uint16_t add_text(uint64_t string, ByteWriter& out) {
    constexpr uint64_t kStateOffset = 32;
    constexpr uint64_t kMostCharacters = 1024;
    constexpr uint8_t kCompact = 1 << 5;
    constexpr uint8_t kAscii = 1 << 6;
    const auto state = read<uint8_t>(string + kStateOffset);
    const size_t width = state >> 2 & 7;
    if (!(state & kCompact) || (width != 1 && width != 2 && width != 4)) return 0;
    const uint64_t length = std::min(read(string + kLengthOffset), kMostCharacters);
    const uint64_t text = string + (state & kAscii ? layout_.ascii_text : layout_.other_text);
    const std::string_view units = memory_.view(text, length * width);
    const size_t start = out.size();
    if (state & kAscii) out.add(units);
    for (size_t at = 0; !(state & kAscii) && at < units.size(); at += width) {
      uint32_t character = 0;
      units.copy(reinterpret_cast<char*>(&character), width, at);
      add_utf8(character, out);
    }
    return out.size() - start;
  }

 private:
  static constexpr uint64_t kTypeOffset = 8;
  static constexpr uint64_t kLengthOffset = 16;  // of a string, or of bytes

  // In 3.11 and 3.12, each native call of the interpreter has a _PyCFrame on its stack.
  struct Top {
    uint64_t frame;
    uint64_t c_frame;
  };
  uint64_t frame_of_c_frame(uint64_t c_frame) {
    return read(c_frame + (interpreter_.minor == 11 ? 8 : 0));
  }
  uint64_t outer_c_frame(uint64_t c_frame) {
    return read(c_frame + (interpreter_.minor == 11 ? 16 : 8));
  }

  Top top_of(uint64_t thread_state) {
    const uint64_t current = read(thread_state + layout_.current_frame);
    if (interpreter_.minor != 11 && interpreter_.minor != 12) return {current, 0};
    // A new _PyCFrame is made current before it is filled, and until then holds old values.
    const uint64_t outer = outer_c_frame(current);
    const Top top{frame_of_c_frame(current), current};
    if (outer == 0 || called_from(top.frame) == frame_of_c_frame(outer)) return top;
    return {frame_of_c_frame(outer), outer};
  }

  // The frame that made the native call which runs `frame`, by the links between frames.
  uint64_t called_from(uint64_t frame) {
    const uint8_t entry_mark = interpreter_.minor == 11 ? 1 : 3;
    for (int left = 1 << 16; frame != 0 && left > 0; --left) {
      const bool is_entry = read<uint8_t>(frame + layout_.entry_mark) == entry_mark;
      frame = read(frame + layout_.caller);
      if (is_entry) return frame;
    }
    return UINT64_MAX;
  }

  int64_t offset_in(uint64_t frame, uint64_t code) {
    const uint64_t place = frame + layout_.instruction;
    if (interpreter_.minor >= 11) {
      return static_cast<int64_t>(read(place) - code - layout_.bytecode);
    }
    return int64_t{read<int32_t>(place)} * (interpreter_.minor == 10 ? 2 : 1);
  }

  uint32_t line_of(const Frame& frame) {
    constexpr uint64_t kContentOffset = 32;
    constexpr uint64_t kLongestTableBytes = 1 << 20;
    const auto first_line = read<uint32_t>(frame.code + layout_.first_line);
    if (frame.offset < 0) return first_line;
    const uint64_t bytes = read(frame.code + layout_.lines);
    const uint64_t size = read(bytes + kLengthOffset);
    if (size > kLongestTableBytes) return 0;
    const std::string_view table = memory_.view(bytes + kContentOffset, size);
    return first_line + (interpreter_.minor >= 11
                             ? lines_by_locations(table, frame.offset)
                             : lines_by_pairs(table, interpreter_.minor, frame.offset));
  }

  static void add_utf8(uint32_t character, ByteWriter& out) {
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    out.add_fields(
        static_cast<uint8_t>(more == 0 ? character : 0xff80 >> more | character >> 6 * more));
    while (more-- > 0) out.add_fields(static_cast<uint8_t>(0x80 | (character >> 6 * more & 63)));
  }

  const Interpreter& interpreter_;
  const Layout& layout_;
  Memory& memory_;
};

}  // namespace sonde::python
