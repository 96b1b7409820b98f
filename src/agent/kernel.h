#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "agent/processor.h"

// The agent calls the kernel directly. libc's wrappers would change the program's errno, act on a
// pending cancellation, and lead back into our own hooks.

namespace sonde::agent {

// Memory can be read in whole pieces of this size, whatever `page_bytes` is.
inline constexpr uint64_t kSmallPageBytes = 4096;

inline uint64_t start_of_page(uint64_t address) { return address & -page_bytes(); }
inline uint64_t in_whole_pages(uint64_t bytes) { return start_of_page(bytes + page_bytes() - 1); }

template <class T>
T* pointer_to(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// Returns the negated errno on failure.
template <class... Arguments>
long system_call(long number, Arguments... arguments) {
  return enter_kernel(number, {(long)arguments...});  // they are integers or pointers
}

// Zeroed, and free until it is touched. Null on failure.
template <class T>
T* map_array(size_t count, int more_mmap_flags = 0) {
  const long address =
      system_call(SYS_mmap, 0, count * sizeof(T), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | more_mmap_flags, -1, 0);
  return address < 0 ? nullptr : pointer_to<T>(address);
}

// A forked child finds it zeroed, whichever way it was forked.
template <class T>
T* map_array_wiped_on_fork(size_t count) {
  T* array = map_array<T>(count);
  const bool works =
      array && system_call(SYS_madvise, array, count * sizeof(T), MADV_WIPEONFORK) == 0;
  return works ? array : nullptr;
}

template <class T>
void unmap_array(T* array, size_t count) {
  if (array) system_call(SYS_munmap, array, count * sizeof(T));
}

// Null on failure. The segment is left out of core dumps.
template <class T>
T* attach_segment(long id, size_t size_bytes) {
  const long address = system_call(SYS_shmat, id, 0, 0);
  if (address < 0) return nullptr;
  system_call(SYS_madvise, address, size_bytes, MADV_DONTDUMP);
  return pointer_to<T>(address);
}

// 0 on failure.
inline uint64_t inode_of(const char* path) {
  struct stat status {};
  system_call(SYS_newfstatat, AT_FDCWD, path, &status, 0);
  return status.st_ino;
}

// Empty on failure. No NUL follows it.
inline std::string_view read_program_path(std::span<char> buffer) {
  const long size =
      system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", buffer.data(), buffer.size());
  return {buffer.data(), size < 0 ? 0 : static_cast<size_t>(size)};
}

class ReadOnlyFile {
 public:
  explicit ReadOnlyFile(const char* path)
      : fd_(system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)) {}
  ReadOnlyFile(const ReadOnlyFile&) = delete;
  ReadOnlyFile& operator=(const ReadOnlyFile&) = delete;
  ~ReadOnlyFile() {
    if (fd_ >= 0) system_call(SYS_close, fd_);
  }

  long fd() const { return fd_; }
  // Empty on failure, and at the end.
  std::string_view read_at(uint64_t offset, std::span<char> buffer) const {
    const long size = system_call(SYS_pread64, fd_, buffer.data(), buffer.size(), offset);
    return {buffer.data(), size < 0 ? 0 : static_cast<size_t>(size)};
  }
  template <class T>
  bool read_struct_at(uint64_t offset, T& value) const {
    return read_at(offset, {reinterpret_cast<char*>(&value), sizeof value}).size() == sizeof value;
  }

 private:
  long fd_;
};

}  // namespace sonde::agent
