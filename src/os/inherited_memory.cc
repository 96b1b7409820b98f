#include "os/inherited_memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "base/file.h"
#include "os/procfs.h"

namespace sonde {
namespace {

using AddressRanges = std::vector<Range<uintptr_t>>;

Range<uintptr_t> range_at(const void* start, size_t size_bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(start);
  return {begin, begin + size_bytes};
}

// Where the program or library that holds `code` was loaded, or 0.
uintptr_t object_holding(const void* code) {
  Dl_info info{};
  return dladdr(code, &info) != 0 ? reinterpret_cast<uintptr_t>(info.dli_fbase) : 0;
}

uintptr_t libc_address() { return object_holding(gnu_get_libc_version()); }

// libc reads some settings from the dynamic linker's data.
int add_needed_data(dl_phdr_info* object, size_t /*size*/, void* ranges) {
  const bool is_needed = object->dlpi_name[0] == '\0' || object->dlpi_addr == libc_address() ||
                         object->dlpi_addr == getauxval(AT_BASE);
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (!is_needed || segment.p_type != PT_LOAD || !(segment.p_flags & PF_W)) continue;
    const uintptr_t begin = object->dlpi_addr + segment.p_vaddr;
    static_cast<AddressRanges*>(ranges)->push_back({begin, begin + segment.p_memsz});
  }
  return 0;
}

void add_strings(char** strings, AddressRanges& ranges) {
  size_t count = 0;
  for (; strings[count]; ++count) {
    ranges.push_back(range_at(strings[count], std::strlen(strings[count]) + 1));
  }
  ranges.push_back(range_at(static_cast<void*>(strings), (count + 1) * sizeof(char*)));
}

}  // namespace

InheritedMemory::InheritedMemory(char** arguments, char** environment)
    : arguments_(arguments), environment_(environment), syscall_(syscall), execvp_(execvp) {
  void* found_syscall = dlsym(RTLD_DEFAULT, "syscall");
  void* found_execvp = dlsym(RTLD_DEFAULT, "execvp");
  // A sanitizer's or a preloaded library's version could need any memory. Without AT_BASE, the
  // dynamic linker was run as a program, and cannot be told from the libraries.
  const uintptr_t libc = libc_address();
  if (libc == 0 || object_holding(found_syscall) != libc || object_holding(found_execvp) != libc ||
      getauxval(AT_BASE) == 0 || dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path")) {
    return;
  }
  syscall_ = reinterpret_cast<decltype(syscall_)>(found_syscall);
  execvp_ = reinterpret_cast<decltype(execvp_)>(found_execvp);
  find_droppable_ranges();
}

// A mapping is kept whole if any of it is needed. Code comes back from its file when it is run.
void InheritedMemory::find_droppable_ranges() {
  constexpr size_t kMostRanges = 1024;
  constexpr size_t kThreadDescriptorBytes = 4096;
  droppable_.reserve(kMostRanges);
  const auto descriptor = static_cast<uintptr_t>(pthread_self());
  AddressRanges needed{range_at(droppable_.data(), kMostRanges * sizeof(Range<uintptr_t>)),
                       range_at(this, sizeof *this),
                       range_at(__builtin_frame_address(0), 1),
                       range_at(&errno, sizeof errno),
                       {descriptor, descriptor + kThreadDescriptorBytes}};
  dl_iterate_phdr(add_needed_data, &needed);
  add_strings(arguments_, needed);
  add_strings(environment_, needed);
  for (const MemoryMapping& mapping : parse_mappings(read_file("/proc/self/maps").value_or(""))) {
    const Range<uintptr_t> mapped{mapping.range.begin.value, mapping.range.end.value};
    const auto overlaps = [&](Range<uintptr_t> range) {
      return range.begin < mapped.end && mapped.begin < range.end;
    };
    if (droppable_.size() == kMostRanges) break;
    if (std::ranges::none_of(needed, overlaps)) droppable_.push_back(mapped);
  }
}

void InheritedMemory::drop_and_exec(int channel, int failure_status) const {
  const int* volatile error = &errno;  // volatile, or the call that finds it could be put off
  environ = environment_;              // so that a PATH=... setting guides the search
  for (const Range<uintptr_t>& range : droppable_) {
    syscall_(SYS_madvise, range.begin, range.end - range.begin, MADV_DONTNEED);
  }
  if (const long fd = syscall_(SYS_openat, AT_FDCWD, "/proc/self/clear_refs", O_WRONLY); fd >= 0) {
    syscall_(SYS_write, fd, "5", size_t{1});  // sets the peak to the present size
    syscall_(SYS_close, fd);
  }
  const auto send_bytes = [&](const void* bytes, size_t size) {
    syscall_(SYS_sendto, channel, bytes, size, MSG_NOSIGNAL, nullptr, 0);
  };
  static rusage usage;  // zeroing one here could call memset
  syscall_(SYS_getrusage, RUSAGE_SELF, &usage);
  const int64_t peak_bytes = usage.ru_maxrss * 1024;
  send_bytes(&peak_bytes, sizeof peak_bytes);
  execvp_(arguments_[0], arguments_);
  send_bytes(error, sizeof *error);
  for (;;) syscall_(SYS_exit_group, failure_status);
}

}  // namespace sonde
