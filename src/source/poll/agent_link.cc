#include "source/poll/agent_link.h"

#include <fmt/format.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "agent/sampler/preloading.h"
#include "os/launching.h"
#include "source/poll/tick_watch.h"

namespace sonde {
namespace {

// The kernel looks at CPU timers only at its ticks. One that is always due fires at each of them.
int64_t timer_period_ns(int64_t interval_ns) {
  return interval_ns > kernel_tick_ns() ? interval_ns : 10 * kNsPerUs;
}

// As `preloading_into` wants it.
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

void note_met_system_call(std::string_view program, Diagnostics& diagnostics) {
  diagnostics.note(fmt::format(
      "A thread of {} entered a system call just as sonde stopped it. If that was a large "
      "read or write, it may have moved fewer bytes.",
      program));
}

AgentLink::AgentLink(int64_t interval_ns, std::optional<size_t> most_stack_bytes)
    : library(kSamplerLibraryName), inbox(timer_period_ns(interval_ns), most_stack_bytes) {}

void AgentLink::add_settings(const std::string& path, std::vector<std::string>& settings) const {
  if (getuid() != geteuid() || getgid() != getegid() ||
      preloading_into(ProgramFile(path.c_str())) != Preloading::kWorks) {
    return;
  }
  if (const std::optional<std::string> others = value_for_program("LD_PRELOAD", settings)) {
    settings.push_back(fmt::format("{}{}", kFormerPreloadSetting, *others));
  }
  preload_first(library.path(), settings);
  settings.push_back(fmt::format("{}{}", kSampleChannelSetting, inbox.segment().id()));
}

void AgentLink::share_with_user_of(const std::vector<int32_t>& pids) {
  if (pids.empty()) return;
  HashSet<uint32_t> uids;
  for (const int32_t pid : list_process_trees(pids)) {
    if (const auto status = read_task_status(pid)) uids.insert(status->effective_uid);
  }
  if (uids.size() == 1) injector.share_with(*uids.begin());
}

}  // namespace sonde
