#include "base/file_cache.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

namespace sonde {
namespace {

class Cache : public testing::Test {
 protected:
  static constexpr size_t kLimitBytes = 1000;

  Cache() { EXPECT_NE(mkdtemp(home.data()), nullptr); }
  ~Cache() override { std::filesystem::remove_all(home); }

  std::filesystem::path directory() const { return home + "/cache/symbols"; }
  FileCache cache() const { return FileCache(directory(), kLimitBytes); }
  void store(const std::string& key, std::string_view text) const {
    cache().store(key, as_bytes(text));
  }
  std::optional<std::string> load(const std::string& key) const {
    const std::optional<Blob> blob = cache().load(key);
    if (!blob) return std::nullopt;
    return std::string(as_text(blob->bytes().first(blob->size() - FileCache::kChecksumBytes)));
  }
  void age(const std::string& key, int hours) const {
    std::filesystem::last_write_time(directory() / key,
                                     std::chrono::file_clock::now() - std::chrono::hours(hours));
  }

  std::string home = testing::TempDir() + "/sonde-cache-XXXXXX";
};

TEST_F(Cache, GivesBackWhatWasStoredAndIsPrivate) {
  EXPECT_EQ(load("a"), std::nullopt);
  store("a", "one");
  EXPECT_EQ(load("a"), "one");
  EXPECT_EQ(load("b"), std::nullopt);
  EXPECT_EQ(std::filesystem::status(directory()).permissions(), std::filesystem::perms::owner_all);
}

TEST_F(Cache, ReplacesADamagedEntry) {
  for (const size_t kept_bytes : {0, 2, 6}) {
    store("a", "one");
    std::filesystem::resize_file(directory() / "a", kept_bytes);
    EXPECT_EQ(load("a"), std::nullopt);
  }
  store("a", "one");
  std::fstream(directory() / "a") << 'x';
  EXPECT_EQ(load("a"), std::nullopt);
  store("a", "one");
  EXPECT_EQ(load("a"), "one");
}

TEST_F(Cache, DropsWhatWasUsedLongestAgo) {
  const std::string text(400, 'x');
  store("a", text);
  store("b", text);
  age("a", 2);
  age("b", 1);
  EXPECT_EQ(load("a"), text);
  store("c", text);
  EXPECT_TRUE(cache().contains("a") && cache().contains("c"));
  EXPECT_FALSE(cache().contains("b"));
}

TEST_F(Cache, LeavesOutWhatWouldCrowdOutTheRest) {
  store("a", std::string(kLimitBytes / 2, 'x'));
  EXPECT_FALSE(cache().contains("a"));
}

TEST_F(Cache, IsNotTrustedIfOthersCanWriteToIt) {
  store("a", "one");
  chmod(directory().c_str(), 0777);
  EXPECT_EQ(load("a"), std::nullopt);
}

}  // namespace
}  // namespace sonde
