#include "os/tracefs.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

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
