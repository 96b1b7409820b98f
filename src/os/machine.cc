#include "os/machine.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <sstream>

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"

namespace sonde {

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

}  // namespace sonde
