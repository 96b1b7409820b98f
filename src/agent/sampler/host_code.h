#pragma once

#include "agent/sampler/aarch64_code.h"
#include "agent/sampler/x86_64_code.h"

// The machine code in which programs make system calls. sonde looks for it where it injects the
// agent, and the agent itself where it is preloaded. Each processor has the same names, and
// x86_64_code.h explains them.

namespace sonde {

#ifdef __aarch64__
namespace host = aarch64;
#else
namespace host = x86_64;
#endif
using host::SyscallSite;

// Go makes its system calls without libc. `notes` holds the file's ELF notes.
inline bool has_go_note(std::string_view notes) {
  using namespace std::string_view_literals;
  return notes.find("\4\0\0\0Go\0\0"sv) != std::string_view::npos;  // the type of its build id
}

// The linker puts a package before those that import it.
inline constexpr size_t kSearchedGoBytes = 2 << 20;

}  // namespace sonde
