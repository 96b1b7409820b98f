#include "session/dated_files.h"

#include <absl/strings/ascii.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "store/firefox_writer.h"

namespace sonde {

DatedFiles::DatedFiles(const std::string& output_path, std::string_view kind,
                       std::optional<size_t> most_count)
    : most_count_(most_count) {
  const std::string_view name = base_name(output_path);
  suffix_ = name.substr(std::min({name.rfind(".json"), name.rfind(".gz"), name.size()}));
  prefix_ = fmt::format("{}-{}", output_path.substr(0, output_path.size() - suffix_.size()), kind);
}

bool DatedFiles::is_dated_name(std::string_view name) const {
  constexpr std::string_view kShape = "00000000T000000.000Z";
  const std::string_view prefix = base_name(prefix_);
  if (!name.starts_with(prefix) || !name.ends_with(suffix_) ||
      name.size() != prefix.size() + kShape.size() + suffix_.size()) {
    return false;
  }
  return std::ranges::equal(name.substr(prefix.size(), kShape.size()), kShape, {},
                            [](char letter) { return absl::ascii_isdigit(letter) ? '0' : letter; });
}

std::string DatedFiles::save(const Profile& profile, int64_t unix_ms) const {
  namespace fs = std::filesystem;
  std::string path = fmt::format("{}{:%Y%m%dT%H%M%S}.{:03}Z{}", prefix_,
                                 fmt::gmtime(unix_ms / 1000), unix_ms % 1000, suffix_);
  save_profile(profile, path);
  if (!most_count_) return path;
  std::vector<fs::path> others;
  std::error_code ignored;
  for (const fs::path& other : fs::directory_iterator(fs::absolute(path).parent_path(), ignored)) {
    const std::string name = other.filename();
    // The new one stays even if the clock was set back.
    if (is_dated_name(name) && name != base_name(path)) others.push_back(other);
  }
  std::ranges::sort(others, std::greater());
  for (size_t i = *most_count_ - 1; i < others.size(); ++i) fs::remove(others[i], ignored);
  return path;
}

}  // namespace sonde
