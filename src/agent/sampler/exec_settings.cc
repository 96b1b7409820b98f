#include <alloca.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "agent/hook.h"
#include "agent/sampler/loaded_objects.h"
#include "agent/sampler/preloading.h"
#include "agent/sampler/records.h"
#include "agent/sampler/start_up.h"

// Gets the agent into the programs that this one starts, if they can take it unnoticed. This may
// run in the child of a vfork, so it uses only the stack.

namespace sonde::agent {
namespace {

std::atomic<bool> spawns_in_other_directories;

class ProgramFile {
 public:
  explicit ProgramFile(const char* path, int directory_fd = AT_FDCWD) : fd_(directory_fd) {
    // Opening a FIFO or a device could wait, or have an effect.
    if (system_call(SYS_newfstatat, directory_fd, path, &status_, AT_EMPTY_PATH) != 0 ||
        !S_ISREG(status_.st_mode) || !(status_.st_mode & 0111)) {
      fd_ = -1;
    } else if ((is_own_fd_ = path[0] != '\0')) {
      fd_ = system_call(SYS_openat, directory_fd, path, O_RDONLY | O_CLOEXEC);
    }
  }
  ProgramFile(const ProgramFile&) = delete;
  ProgramFile& operator=(const ProgramFile&) = delete;
  ~ProgramFile() {
    if (!is_own_fd_ || fd_ < 0) return;
    // Closing any descriptor of a file, even at an exec, releases the process's record locks on it.
    struct flock lock {};
    lock.l_type = F_WRLCK;
    system_call(SYS_fcntl, fd_, F_OFD_GETLK, &lock);
    if (lock.l_pid != 0 && lock.l_pid == own_pid()) {
      system_call(SYS_fcntl, fd_, F_SETFD, 0);
    } else {
      system_call(SYS_close, fd_);
    }
  }

  bool is_runnable() const { return fd_ >= 0; }
  bool gains_privileges() const {
    return (status_.st_mode & (S_ISUID | S_ISGID)) ||
           system_call(SYS_fgetxattr, fd_, "security.capability", nullptr, 0) > 0;
  }
  std::string_view read_at(uint64_t offset, std::span<char> buffer) const {
    const long size = system_call(SYS_pread64, fd_, buffer.data(), buffer.size(), offset);
    return {buffer.data(), static_cast<size_t>(std::max(size, 0L))};
  }

 private:
  long fd_;
  bool is_own_fd_ = false;
  struct stat status_ {};
};

// What follows the prefix. Its data is null if there is no such setting.
std::string_view value_of(Strings environment, std::string_view prefix) {
  const Strings setting = find_setting(environment, prefix);
  return setting ? *setting + prefix.size() : std::string_view();
}

Preloading preloading_of(const Launch& launch) {
  if (!launch.path) return Preloading::kNotRunnable;
  const std::string_view name = launch.path;
  if (!launch.searches_path || name.find('/') != std::string_view::npos) {
    if (launch.has_file_actions && spawns_in_other_directories && !name.starts_with('/')) {
      return Preloading::kNotRunnable;
    }
    return preloading_into(ProgramFile(launch.path, launch.directory_fd));
  }
  std::string_view directories = value_of(environ, "PATH=");
  if (!directories.data()) directories = "/bin:/usr/bin";
  for (size_t begin = 0, end = 0; begin <= directories.size(); begin = end + 1) {
    end = std::min(directories.find(':', begin), directories.size());
    const std::string_view directory(directories.data() + begin, end - begin);
    const std::initializer_list<std::string_view> parts = {directory.empty() ? "." : directory, "/",
                                                           name};
    std::array<char, 512> path;
    if (size_of_joined(parts) > path.size()) break;
    if (const ProgramFile file(join_at(path.data(), parts)); file.is_runnable()) {
      return preloading_into(file);
    }
  }
  return Preloading::kNotRunnable;
}

// A new root, user or effective id may keep the loader from it, and the loader would complain.
bool can_pass_agent_on(const SampleChannel& channel) {
  return system_call(SYS_getuid) == system_call(SYS_geteuid) &&
         system_call(SYS_getgid) == system_call(SYS_getegid) &&
         system_call(SYS_faccessat, AT_FDCWD, own_library_path(), R_OK) == 0 && !is_traced(channel);
}

// `must_outlive_call` is for a caller that a signal handler may jump out of.
template <class Start>
auto with_our_settings(Strings environment, bool must_outlive_call, Start start) {
  constexpr size_t kMostBytesOnAnyStack = 2048;
  constexpr size_t kMostBytesAfterVfork = 32768;
  // Another sonde is starting a program of its own.
  if (find_setting(environment, kSampleChannelSetting)) return start(environment);
  const std::string_view others = value_of(environment, kPreloadSetting);
  const std::initializer_list<std::string_view> ours = {kPreloadSetting, own_library_path(),
                                                        others.empty() ? "" : ":", others};
  const std::initializer_list<std::string_view> former = {kFormerPreloadSetting, others};
  size_t count = 0;
  while (environment && environment[count]) ++count;

  // What the child of a vfork maps would stay in its parent.
  const size_t bytes = (count + 3) * sizeof(char*) + size_of_joined(ours) + size_of_joined(former);
  const bool maps =
      (must_outlive_call || bytes > kMostBytesOnAnyStack) && is_recording_this_process();
  if (!maps && (must_outlive_call || bytes > kMostBytesAfterVfork)) return start(environment);
  char* memory = maps ? map_array<char>(bytes) : static_cast<char*>(alloca(bytes));
  if (!memory) return start(environment);

  auto** settings = reinterpret_cast<char**>(memory);
  char* preload = join_at(settings + count + 3, ours);
  for (size_t i = 0; i < count; ++i) {
    settings[i] =
        environment[i] + kPreloadSetting.size() == others.data() ? preload : environment[i];
  }
  settings[count] = others.data() ? join_at(preload + size_of_joined(ours), former) : preload;
  settings[count + 1] = const_cast<char*>(channel_setting());
  settings[count + 2] = nullptr;
  const auto result = start(settings);
  if (maps) unmap_array(memory, bytes);
  return result;
}

// These start a shell with `environ`, by a call that cannot be hooked. Other threads must not see
// that changed, so with any the shell is left for sonde to find.
template <class Start>
auto with_our_environ(Start start) {
  bool passes_agent_on = is_recording_this_process() && !sampled_process.has_threads;
  if (passes_agent_on) {
    const ChannelLease channel;
    passes_agent_on = channel && can_pass_agent_on(*channel) &&
                      preloading_into(ProgramFile("/bin/sh")) == Preloading::kWorks;
  }
  if (!passes_agent_on) return start();
  return with_our_settings(environ, true, [&](Strings settings) {
    char** const own = std::exchange(environ, const_cast<char**>(settings));
    const auto result = start();
    environ = own;
    return result;
  });
}

}  // namespace

// The lease is not held over the call: after a vfork, the parent would never get it back.
int start_program(const Launch& launch, const Starter& start) {
  Preloading preloading = Preloading::kNotRunnable;
  if (const ChannelLease channel{}) {
    preloading = preloading_of(launch);
    if (preloading == Preloading::kWorks && !can_pass_agent_on(*channel)) {
      preloading = Preloading::kFails;
    }
    if (!launch.spawned_pid && preloading != Preloading::kNotRunnable) {
      if (is_recording_this_process()) send_mappings(*channel);
      if (preloading == Preloading::kFails) send_image_without_agent(*channel, launch);
    }
  }
  if (preloading == Preloading::kWorks) {
    const int result = with_our_settings(launch.environment, false, start);
    // Our settings may be what makes the environment too large.
    const int error = launch.spawned_pid ? result : programs_errno();
    if (error != E2BIG) return result;
  }
  const int result = start(launch.environment);
  if (const ChannelLease channel{}; channel && preloading == Preloading::kFails) {
    if (!launch.spawned_pid) send_exec_failure(*channel);
    if (launch.spawned_pid && result == 0) send_image_without_agent(*channel, launch);
  }
  return result;
}

SONDE_HOOK(int, posix_spawn_file_actions_addchdir_np, void* actions, const char* path) {
  spawns_in_other_directories = true;
  return next_posix_spawn_file_actions_addchdir_np(actions, path);
}

SONDE_HOOK(int, posix_spawn_file_actions_addfchdir_np, void* actions, int fd) {
  spawns_in_other_directories = true;
  return next_posix_spawn_file_actions_addfchdir_np(actions, fd);
}

SONDE_HOOK(int, system, const char* command) {
  return with_our_environ([&] { return next_system(command); });
}

SONDE_HOOK(void*, popen, const char* command, const char* mode) {
  return with_our_environ([&] { return next_popen(command, mode); });
}

}  // namespace sonde::agent
