#include "os/process_memory.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"

namespace sonde {

Bytes read_process_memory(int32_t tid, uint64_t address, std::span<uint8_t> buffer) {
  const iovec local{buffer.data(), buffer.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process.
  const iovec remote{reinterpret_cast<void*>(address), buffer.size()};
  ssize_t size = process_vm_readv(tid, &local, 1, &remote, 1, 0);
  // Some sandboxes deny that call, and allow the same through a file.
  if (const int error = errno; size < 0 && (error == EPERM || error == ENOSYS)) {
    const UniqueFd file(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDONLY | O_CLOEXEC));
    size = file ? pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(address)) : -1;
    errno = error;
  }
  return buffer.first(std::max<ssize_t>(size, 0));
}

}  // namespace sonde
