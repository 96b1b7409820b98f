#include "base/input_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.h"
#include "base/error.h"
#include "base/gzip.h"

namespace sonde {

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      fd_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!fd_) fail("cannot open {}: {}", name_, errno_text());
  if (peek(2) == "\x1f\x8b") {
    unpacker_ = std::make_unique<GzipReader>(fd_.get(), std::exchange(peeked_, {}));
    packer_name_ = "gzip";
  } else if (peek(4) == "\x28\xb5\x2f\xfd") {
    unpacker_ = std::make_unique<ZstdReader>(fd_.get(), std::exchange(peeked_, {}));
    packer_name_ = "zstd";
  }
}

bool InputFile::is_at(const std::string& path) const {
  const UniqueFd other = open_regular_file(path);
  return other && file_identity(other.get()) == file_identity(fd_.get());
}

std::string_view InputFile::peek(size_t size) {
  if (const size_t have = peeked_.size(), wanted = skipped_bytes_ + size; have < wanted) {
    peeked_.resize(wanted);
    auto* free_space = reinterpret_cast<uint8_t*>(peeked_.data()) + have;
    peeked_.resize(have + read_source({free_space, wanted - have}));
  }
  return std::string_view(peeked_).substr(skipped_bytes_, size);
}

void InputFile::skip(size_t size) {
  skipped_line_count_ += std::ranges::count(peek(size), '\n');
  skipped_bytes_ += size;
}

size_t InputFile::read(std::span<uint8_t> buffer) {
  const size_t from_peeked = std::min(buffer.size(), peeked_.size() - skipped_bytes_);
  std::copy_n(peeked_.data() + skipped_bytes_, from_peeked, buffer.begin());
  skipped_bytes_ += from_peeked;
  return from_peeked + read_source(buffer.subspan(from_peeked));
}

std::string InputFile::read_rest() {
  for (size_t size = 256 * kKiB; peek(size).size() == size;) size += size / 2;
  peeked_.erase(0, std::exchange(skipped_bytes_, 0));
  return std::exchange(peeked_, {});
}

UniqueFd InputFile::to_seekable() {
  const off_t position = lseek(fd_.get(), 0, SEEK_CUR);
  if (!unpacker_ && skipped_bytes_ == 0 && position == static_cast<off_t>(peeked_.size())) {
    return std::move(fd_);
  }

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

size_t InputFile::read_unpacked(std::span<uint8_t> buffer) {
  constexpr uint64_t kBytesAtAnyRatio = 128 * kMiB;
  const size_t size = unpacker_->read(buffer);
  unpacked_bytes_ += size;
  if (unpacked_bytes_ > kBytesAtAnyRatio + highest_ratio_ * unpacker_->compressed_bytes()) {
    fail("it expands past the limit for {0}, {1} to 1; if you trust it, unpack it with `{0} -d`",
         packer_name_, highest_ratio_);
  }
  return size;
}

size_t InputFile::read_source(std::span<uint8_t> buffer) {
  try {
    if (unpacker_) return read_unpacked(buffer);
  } catch (const Error& error) {
    fail("cannot read {}: {}", name_, error.what());
  }
  const std::optional<size_t> count = read_fully(fd_.get(), buffer);
  if (!count) fail("cannot read {}: {}", name_, errno_text());
  return *count;
}

}  // namespace sonde
