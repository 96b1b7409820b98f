#include "binary/process_files.h"

#include <elf.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/text.h"

namespace sonde {

// map_files needs privilege. `exe` does not, and also leads to a deleted file.
std::vector<std::string> paths_through_process(int32_t pid, Range<RuntimeAddress> range,
                                               const std::string& path) {
  return {fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, range.begin.value, range.end.value),
          fmt::format("/proc/{}/root{}", pid, path), path, fmt::format("/proc/{}/exe", pid)};
}

bool has_inode(int fd, uint64_t inode, uint64_t generation) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || status.st_ino != inode) return false;
  long actual = 0;
  return generation == 0 || ioctl(fd, FS_IOC_GETVERSION, &actual) != 0 ||
         static_cast<uint32_t>(actual) == static_cast<uint32_t>(generation);
}

int32_t pid_in_own_namespace(int32_t pid) {
  int32_t innermost = pid;
  for_each_line(read_file(fmt::format("/proc/{}/status", pid)).value_or(""),
                [&](std::string_view line) {
                  if (take_word(line) != "NSpid:") return;
                  while (const auto number = parse_integer<int32_t>(take_word(line)))
                    innermost = *number;
                });
  return innermost;
}

SharedElf read_own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes this address as a number.
  const auto* image = reinterpret_cast<const uint8_t*>(getauxval(AT_SYSINFO_EHDR));
  if (!image) return nullptr;
  const auto header = load_unaligned<Elf64_Ehdr>(image);
  const size_t size = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  return std::make_shared<ElfFile>(Blob::copy_of({image, size}), "[vdso]");
}

}  // namespace sonde
