#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "agent/mailbox.h"
#include "base/arch.h"

namespace sonde {

// Each of kBorrowedFunctions has an entry, at the start of the code.
inline constexpr uint64_t kStubEntryBytes = kHostArch == Arch::kAarch64 ? 12 : 8;

// What the stub needs to know of its process. The first are addresses.
struct StubConstants {
  uint64_t mailbox = 0;
  uint64_t dlopen = 0;
  uint64_t dlsym = 0;
  uint64_t dlerror = 0;
  uint64_t errno_location = 0;
  uint64_t pthread_create = 0;
  uint64_t pthread_detach = 0;
  uint64_t single_threaded = 0;
  uint64_t errno_to_dlerror_bytes = 0;  // between libc's two variables of a thread
  std::array<char, 16> entry_name = kAttachEntry;
  std::array<char, 200> agent_path{};
};

// The machine code that agent/mailbox.h describes. It runs at any address. For one process it is
// always the same, so a later sonde may write it over a thread that is still in it.
std::string borrowing_stub_code(const StubConstants& constants);

}  // namespace sonde
