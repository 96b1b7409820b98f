#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Where CPython keeps its frames. The agents use this too, so it needs no library.

namespace sonde::python {

inline constexpr uint32_t kOldestMinor = 9;
inline constexpr uint32_t kNewestMinor = 14;

// Offsets in bytes. tests/programs/python_layout.c prints them from CPython's headers.
struct Layout {
  // The lists of interpreters and of threads. From 3.13 on, _PyRuntime itself gives these three.
  uint16_t first_interpreter, next_interpreter, first_thread;
  uint16_t next_thread, pthread, current_frame;      // in PyThreadState
  uint16_t code, caller, instruction, entry_mark;    // in a frame
  uint16_t file, name, first_line, lines, bytecode;  // in PyCodeObject
  uint16_t ascii_text, other_text;                   // in a string
  uint16_t locals, shared_keys;  // in a frame and in a type, where threads' names need them
};

inline constexpr std::array<Layout, kNewestMinor - kOldestMinor + 1> kLayouts = {{
    {32, 0, 8, 8, 176, 24, 32, 24, 104, 0, 104, 112, 40, 120, 0, 48, 72, 360, 0},
    {32, 0, 8, 8, 176, 24, 32, 24, 96, 0, 104, 112, 40, 120, 0, 48, 72, 352, 0},
    {40, 0, 16, 8, 152, 56, 32, 48, 56, 68, 112, 128, 72, 136, 184, 48, 72, 72, 872},
    {40, 0, 72, 8, 136, 56, 0, 8, 56, 70, 112, 128, 68, 136, 192, 40, 56, 72, 880},
    {0, 0, 0, 8, 152, 72, 0, 8, 56, 70, 112, 128, 68, 136, 200, 40, 56, 72, 880},
    {0, 0, 0, 8, 152, 72, 0, 8, 56, 74, 112, 128, 68, 136, 208, 40, 56, 0, 0},
}};

// One CPython, at its addresses in one process.
struct Interpreter {
  uint64_t runtime = 0;  // _PyRuntime; 0 if there is no interpreter
  uint64_t eval_function = 0;
  uint64_t code_type = 0;
  uint32_t minor = 0;  // 8 stands for any that is too old
  bool is_free_threaded = false;

  bool is_readable() const {
    return runtime != 0 && minor >= kOldestMinor && minor <= kNewestMinor && !is_free_threaded;
  }
  // It must be readable.
  const Layout& layout() const { return kLayouts[minor - kOldestMinor]; }
};

// Of the program's file, or of its library.
inline bool is_interpreter_name(std::string_view name) {
  return name.starts_with("python") || name.starts_with("libpython");
}

// `find(name)` gives the address of a symbol that the file exports, or 0. `word_at` reads its data.
template <class Find, class WordAt>
Interpreter identify_interpreter(Find find, WordAt word_at) {
  const uint64_t runtime = find("_PyRuntime");
  if (runtime == 0) return {};
  const uint64_t version = find("Py_Version");
  const uint32_t minor = version != 0              ? word_at(version) >> 16 & 0xff
                         : find("Py_NewRef")       ? 10
                         : find("PyFrame_GetBack") ? 9
                                                   : 8;
  return {runtime, find("_PyEval_EvalFrameDefault"), find("PyCode_Type"), minor,
          find("_Py_DecRefShared") != 0};
}

}  // namespace sonde::python
