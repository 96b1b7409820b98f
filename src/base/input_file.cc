#include "base/input_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.h"
#include "base/error.h"

namespace sonde {

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      fd_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!fd_) fail("cannot open {}: {}", name_, errno_text());
  if (peek(2) == "\x1f\x8b") {
    gzip_ = std::make_unique<GzipReader>(fd_.get(), std::exchange(peeked_, {}));
  }
}

bool InputFile::is_at(const std::string& path) const {
  const UniqueFd other = open_regular_file(path);
  return other && file_identity(other.get()) == file_identity(fd_.get());
}

std::string_view InputFile::peek(size_t size) {
  if (const size_t have = peeked_.size(); have < size) {
    peeked_.resize(size);
    auto* free_space = reinterpret_cast<uint8_t*>(peeked_.data()) + have;
    peeked_.resize(have + read_source({free_space, size - have}));
  }
  return std::string_view(peeked_).substr(0, size);
}

size_t InputFile::read(std::span<uint8_t> buffer) {
  const size_t from_peeked = std::min(buffer.size(), peeked_.size());
  std::copy_n(peeked_.begin(), from_peeked, buffer.begin());
  peeked_.erase(0, from_peeked);
  return from_peeked + read_source(buffer.subspan(from_peeked));
}

std::string InputFile::read_rest() {
  for (size_t size = 256 * kKiB; peek(size).size() == size;) size += size / 2;
  return std::exchange(peeked_, {});
}

UniqueFd InputFile::to_seekable() {
  const off_t position = lseek(fd_.get(), 0, SEEK_CUR);
  if (!gzip_ && position == static_cast<off_t>(peeked_.size())) return std::move(fd_);

  const std::string_view directory = environment_value("TMPDIR");
  std::string path = fmt::format("{}/sonde-XXXXXX", directory.empty() ? "/tmp" : directory);
  UniqueFd copy(mkostemp(path.data(), O_CLOEXEC));
  const auto fail_to_copy = [&] { fail("cannot copy {} to {}: {}", name_, path, errno_text()); };
  if (!copy) fail_to_copy();
  unlink(path.c_str());
  std::vector<uint8_t> chunk(kMiB);
  while (const size_t size = read(chunk)) {
    if (!write_fully(copy.get(), as_text(Bytes(chunk).first(size)))) fail_to_copy();
  }
  return copy;
}

size_t InputFile::read_source(std::span<uint8_t> buffer) {
  try {
    if (gzip_) return gzip_->read(buffer);
  } catch (const Error& error) {
    fail("cannot read {}: {}", name_, error.what());
  }
  const std::optional<size_t> count = read_fully(fd_.get(), buffer);
  if (!count) fail("cannot read {}: {}", name_, errno_text());
  return *count;
}

}  // namespace sonde
