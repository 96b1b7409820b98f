#include "object/process_files.h"

#include <elf.h>
#include <fmt/format.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/special_paths.h"
#include "object/elf_file.h"

namespace sonde {
namespace {

std::vector<std::filesystem::path> entries_of(const std::string& directory) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at(directory, error), end; at != end;
       at.increment(error)) {
    entries.push_back(at->path());
  }
  return entries;
}

}  // namespace

std::string proc_directory(int32_t pid) {
  const auto leads_to_files = [](const std::string& directory) {
    return access((directory + "/root").c_str(), F_OK) == 0;
  };
  std::string directory = fmt::format("/proc/{}", pid);
  if (leads_to_files(directory) || errno != ENOENT) return directory;
  for (const std::filesystem::path& task : entries_of(directory + "/task")) {
    if (leads_to_files(task)) return "/proc" / task.filename();
  }
  return directory;
}

std::string_view without_deleted_suffix(std::string_view mapped_path) {
  constexpr std::string_view kSuffix = " (deleted)";
  if (mapped_path.ends_with(kSuffix)) mapped_path.remove_suffix(kSuffix.size());
  return mapped_path;
}

std::string path_through_mapping(int32_t pid, Range<RuntimeAddress> range) {
  return fmt::format("{}/map_files/{:x}-{:x}", proc_directory(pid), range.begin.value,
                     range.end.value);
}

std::string path_through_descriptor(int32_t pid, std::string_view path) {
  for (const std::filesystem::path& link : entries_of(proc_directory(pid) + "/fd")) {
    std::error_code error;
    if (without_deleted_suffix(std::filesystem::read_symlink(link, error).native()) == path) {
      return link;
    }
  }
  return "";
}

// map_files needs privilege. `exe` does not, and also leads to a deleted file.
std::vector<std::string> paths_through_process(int32_t pid, Range<RuntimeAddress> range,
                                               const std::string& path) {
  const std::string directory = proc_directory(pid);
  return {path_through_mapping(pid, range), directory + "/root" + path, path, directory + "/exe"};
}

bool has_inode(int fd, uint64_t inode, uint64_t generation) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || status.st_ino != inode) return false;
  long actual = 0;
  return generation == 0 || ioctl(fd, FS_IOC_GETVERSION, &actual) != 0 ||
         static_cast<uint32_t>(actual) == static_cast<uint32_t>(generation);
}

SharedObject read_own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes this address as a number.
  const auto* image = reinterpret_cast<const uint8_t*>(getauxval(AT_SYSINFO_EHDR));
  if (!image) return nullptr;
  const auto header = load_unaligned<Elf64_Ehdr>(image);
  const size_t size = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  return std::make_shared<ElfFile>(Blob::copy_of({image, size}), std::string(kVdsoPath));
}

}  // namespace sonde
