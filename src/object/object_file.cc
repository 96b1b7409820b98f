#include "object/object_file.h"

#include "base/error.h"
#include "object/elf_file.h"

namespace sonde {

SharedObject ObjectFile::read(int fd, std::string path) {
  std::shared_ptr<ObjectFile> file =
      std::make_shared<ElfFile>(Blob::from_file(fd), std::move(path));
  file->file_identity_ = file_identity(fd);
  return file;
}

SharedObject ObjectFile::try_open(const std::string& path) {
  const UniqueFd fd = open_regular_file(path);
  try {
    return fd ? read(fd.get(), path) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

UniqueFd ObjectFile::reopen() const {
  UniqueFd fd = open_regular_file(path_);
  return fd && file_identity(fd.get()) == file_identity_ ? std::move(fd) : UniqueFd();
}

}  // namespace sonde
