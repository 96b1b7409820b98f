#include <gtest/gtest.h>

#include <filesystem>

#include "base/file.h"
#include "targets.h"

namespace sonde {
namespace {

// Each file in findings/TARGET/ once crashed, hung or did something undefined. Some of that shows
// only under `./dev sanitize address`.
TEST(FuzzFindings, AreReadOrRefused) {
  for (const auto& folder : std::filesystem::directory_iterator(SONDE_FINDINGS)) {
    const FuzzTarget* target = find_fuzz_target(folder.path().filename().string());
    ASSERT_NE(target, nullptr) << folder.path();
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      EXPECT_NO_THROW(target->run(read_file(file.path()).value())) << file.path();
    }
  }
}

}  // namespace
}  // namespace sonde
