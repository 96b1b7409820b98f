#include "os/machine.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"

namespace sonde {
namespace {

// From <linux/mount.h>, which clashes with some versions of glibc's headers.
constexpr unsigned kMountCloseOnExec = 1;
constexpr unsigned kCreateSuperblock = 6;

UniqueFd open_tracefs() {
  for (const char* path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    UniqueFd directory(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (directory && faccessat(directory.get(), "events", X_OK, 0) == 0) return directory;
  }
  // Containers leave it unmounted. This mount is attached nowhere, and goes with its descriptor.
  const UniqueFd context(static_cast<int>(syscall(SYS_fsopen, "tracefs", kMountCloseOnExec)));
  if (!context || syscall(SYS_fsconfig, context.get(), kCreateSuperblock, 0, 0, 0) != 0) return {};
  return UniqueFd(static_cast<int>(syscall(SYS_fsmount, context.get(), kMountCloseOnExec, 0)));
}

}  // namespace

MachineIdentity this_machine() {
  utsname names{};
  uname(&names);
  return {names.nodename, names.release, names.machine};
}

bool kernel_is_at_least(int major, int minor) {
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(this_machine().kernel_release) >> version.first >> dot >> version.second;
  return version >= std::pair(major, minor);
}

std::vector<int> online_cpus() {
  std::optional<std::string> text = read_file("/sys/devices/system/cpu/online");  // such as "0-3,8"
  if (!text) text = fmt::format("0-{}", sysconf(_SC_NPROCESSORS_ONLN) - 1);
  std::vector<int> cpus;
  for (std::string_view list = trim(*text); !list.empty();) {
    std::string_view range = take_until(list, ',');
    const std::optional<int> first = parse_integer<int>(take_until(range, '-'));
    if (!first) continue;
    const int last = parse_integer<int>(range).value_or(*first);
    for (int cpu = *first; cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::optional<int64_t> kernel_setting(std::string_view name) {
  const auto text = read_file(fmt::format("/proc/sys/kernel/{}", name));
  return text ? parse_integer<int64_t>(trim(*text)) : std::nullopt;
}

bool has_hybrid_cores() { return access("/sys/bus/event_source/devices/cpu_atom", F_OK) == 0; }

bool has_idle_cpu() {
  const std::string text = read_file("/proc/loadavg").value_or("");
  std::string_view rest = text;
  for (int averages = 0; averages < 3; ++averages) take_word(rest);
  // The caller is among those that run.
  return parse_integer<size_t>(trim(take_until(rest, '/'))).value_or(SIZE_MAX) <=
         usable_cpu_count();
}

std::string read_tracepoint_format(std::string_view system, std::string_view name) {
  const UniqueFd tracefs = open_tracefs();
  if (!tracefs) {
    fail("cannot record {}:{}: tracepoints need access to /sys/kernel/tracing; run as root", system,
         name);
  }
  const auto text = read_file(fmt::format("events/{}/{}/format", system, name), tracefs.get());
  if (text) return *text;
  if (errno == EACCES) fail("cannot record {}:{}: tracepoints need root", system, name);
  fail("this kernel has no tracepoint {}:{}; see /sys/kernel/tracing/available_events", system,
       name);
}

}  // namespace sonde
