#pragma once

#include <cstdint>
#include <string>

namespace sonde {

// What decides whether a preloaded library gets into a program, and sees its allocations.
struct ProgramKind {
  enum class Loading : uint8_t { kUsual, kStatic, kPrivileged, kOtherLibc, kOtherMachine };

  std::string path;  // of the interpreter, if it is a script
  Loading loading = Loading::kUsual;
  std::string sanitizer;      // such as "AddressSanitizer", which must be loaded first
  std::string own_allocator;  // the symbol or the language that gives it away

  bool is_go() const { return own_allocator == "Go"; }
};

// A file that cannot be read counts as usual.
ProgramKind classify_program(const std::string& path);

}  // namespace sonde
