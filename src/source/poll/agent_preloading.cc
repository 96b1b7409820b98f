#include "source/poll/agent_preloading.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "agent/sampler/preloading.h"
#include "base/file.h"
#include "os/launching.h"

namespace sonde {
namespace {

class ProgramFile {
 public:
  explicit ProgramFile(const char* path) : file_(open_regular_file(path)) {}

  bool is_runnable() const { return bool(file_); }
  bool gains_privileges() const {
    struct stat status {};
    return fstat(file_.get(), &status) != 0 || (status.st_mode & (S_ISUID | S_ISGID)) ||
           fgetxattr(file_.get(), "security.capability", nullptr, 0) > 0;
  }
  std::string_view read_at(uint64_t offset, std::span<char> buffer) const {
    return {buffer.data(),
            sonde::read_at(file_.get(), offset, buffer.size()).copy(buffer.data(), buffer.size())};
  }

 private:
  UniqueFd file_;
};

}  // namespace

void add_preloading_settings(const std::string& program_path, const std::string& agent_path,
                             int channel_id, std::vector<std::string>& settings) {
  if (getuid() != geteuid() || getgid() != getegid() ||
      preloading_into(ProgramFile(program_path.c_str())) != Preloading::kWorks) {
    return;
  }
  if (const std::optional<std::string> others = value_for_program("LD_PRELOAD", settings)) {
    settings.push_back(fmt::format("{}{}", kFormerPreloadSetting, *others));
  }
  preload_first(agent_path, settings);
  settings.push_back(fmt::format("{}{}", kSampleChannelSetting, channel_id));
}

}  // namespace sonde
