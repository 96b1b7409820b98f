#include "source/heap/borrowing_stub.h"

#include <cstddef>

namespace sonde {

static_assert(offsetof(Mailbox, result) == 4 && offsetof(Mailbox, error_address) == 16 &&
              offsetof(Mailbox, targets) == 24 && offsetof(StubConstants, entry_name) == 72 &&
              offsetof(StubConstants, agent_path) == 88);

// The processor's folder has the code.
//
// The functions take at most three arguments. The thread may be on a small stack, so libc gets
// another, on which no handler of the program's may run. The thread may also hold a lock that a
// library's constructor wants, in another thread that holds the loader's. So where there are other
// threads, a new one does the loading.
extern "C" const char sonde_borrowing_start[], sonde_borrowing_end[];

std::string borrowing_stub_code(const StubConstants& constants) {
  return std::string(sonde_borrowing_start, sonde_borrowing_end)
      .append(reinterpret_cast<const char*>(&constants), sizeof constants);
}

}  // namespace sonde
