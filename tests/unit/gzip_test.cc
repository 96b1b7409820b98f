#include "base/gzip.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/decompress.h"
#include "base/error.h"
#include "base/file.h"

namespace sonde {
namespace {

using namespace std::string_literals;

std::string squares_text(size_t size) {
  std::string text;
  for (uint64_t number = 0; text.size() < size; ++number) text += std::to_string(number * number);
  return text.substr(0, size);
}

std::string gzipped(std::string_view text) {
  StringWriter packed;
  GzipWriter gzip(packed);
  for (size_t at = 0; at < text.size(); at += 70'001) gzip.write(text.substr(at, 70'001));
  gzip.finish();
  return packed.text;
}

// The reader gets its input in two parts, which meet at `split`.
std::string gunzipped(const std::string& packed, size_t split = 0, size_t step = 50'000) {
  const UniqueFd file(memfd_create("gzip", MFD_CLOEXEC));
  EXPECT_TRUE(write_fully(file.get(), packed.substr(split)));
  lseek(file.get(), 0, SEEK_SET);
  GzipReader reader(file.get(), packed.substr(0, split));
  std::string text;
  std::vector<uint8_t> buffer(step);
  while (const size_t size = reader.read(buffer)) text += as_text(Bytes(buffer).first(size));
  return text;
}

TEST(Gzip, ReadsWhatItWrote) {
  for (const size_t size : {size_t{0}, size_t{1000}, 3 * kMiB + 5}) {
    const std::string text = squares_text(size);
    EXPECT_TRUE(gunzipped(gzipped(text)) == text) << size;
  }
}

TEST(Gzip, ReadsSeveralMembersWhereverTheInputIsSplit) {
  // This header has an extra field, a name and a comment.
  const std::string full_header = "\x1f\x8b\x08\x1c\0\0\0\0\0\x03\x02\0xyname\0comment\0"s;
  const std::string text = squares_text(100);
  const std::string packed = gzipped(text) + gzipped("") + full_header + gzipped("end").substr(10);
  for (size_t split = 0; split <= packed.size(); ++split) {
    for (const size_t step : {1, 100, 1000}) {
      EXPECT_EQ(gunzipped(packed, split, step), text + "end") << split << " " << step;
    }
  }
}

TEST(Gzip, EndsEarlyInAFileThatIsCutShort) {
  const std::string text = squares_text(300);
  const std::string packed = gzipped(text);
  for (size_t size = 0; size < packed.size(); ++size) {
    EXPECT_TRUE(text.starts_with(gunzipped(packed.substr(0, size)))) << size;
  }
}

TEST(Gzip, RefusesAWrongChecksumAndTrailingText) {
  std::string packed = gzipped("text");
  EXPECT_THROW(gunzipped(packed + "this is no gzip header"), Error);
  packed[packed.size() - 8] ^= 1;
  EXPECT_THROW(gunzipped(packed), Error);
}

TEST(Zlib, MustExpandToExactlyTheGivenSize) {
  const std::string packed = "\x78\x9c\x4b\x4c\x4a\x06\x00\x02\x4d\x01\x27"s;
  const auto expand = [](std::string_view compressed, size_t size) {
    std::vector<uint8_t> plain(size);
    decompress_into(Compression::kZlib, as_bytes(compressed), plain);
    return std::string(as_text(plain));
  };
  EXPECT_EQ(expand(packed, 3), "abc");
  for (const size_t size : {0, 2, 4}) EXPECT_THROW(expand(packed, size), Error) << size;
  for (size_t size = 0; size < packed.size(); ++size) {
    EXPECT_THROW(expand(packed.substr(0, size), 3), Error) << size;
  }
}

}  // namespace
}  // namespace sonde
