#pragma once

#include <cstring>
#include <string_view>

#include "agent/sampler/sample_channel.h"

// Go makes its system calls without libc. sonde looks for them where it injects the agent, and the
// agent itself where it is preloaded.

namespace sonde {

// `notes` holds the file's ELF notes.
inline bool has_go_note(std::string_view notes) {
  using namespace std::string_view_literals;
  return notes.find("\4\0\0\0Go\0\0"sv) != std::string_view::npos;  // the type of its build id
}

// Visits each call of the function through which Go makes a program's system calls. The last comes
// first, since the runtime's own, which need no guard, lie before those of the package `syscall`.
template <class Visit>
void for_each_go_syscall_site(std::string_view code, uint64_t address, Visit visit) {
  // The linker puts a package before those that import it.
  constexpr size_t kSearchedBytes = 2 << 20;
  // It moves its arguments from Go's registers to the kernel's.
  constexpr std::string_view kFunctionStart =
      "\x49\x89\xf2\x48\x89\xfa\x48\x89\xce\x48\x89\xdf\x0f\x05";
  code = code.substr(0, kSearchedBytes);
  const size_t function = code.find(kFunctionStart);
  if (function == std::string_view::npos) return;
  for (size_t end = code.size(); end >= kSyscallSiteBytes; --end) {
    SyscallSite site{address + end - kSyscallSiteBytes};
    std::memcpy(site.instruction.data(), &code[end - kSyscallSiteBytes], kSyscallSiteBytes);
    if (site.is_go_call() && site.callee() == address + function) visit(site);
  }
}

}  // namespace sonde
