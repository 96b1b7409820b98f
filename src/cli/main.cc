#include <fcntl.h>
#include <unistd.h>

#include "cli/terminal.h"
#include "cli/verbs.h"
#include "session/options.h"

namespace sonde {
namespace {

// Else the first file opened would become stdout or stderr. A launched program finds them closed.
void occupy_closed_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

int run_command_line(const std::vector<std::string>& arguments) {
  try {
    return run_verb(arguments);
  } catch (const UsageError& error) {
    print_note(error.what());
    return kUsageStatus;
  } catch (const LaunchError& error) {
    print_note(error.what());
    return error.shell_status;
  } catch (const std::bad_alloc&) {
    print_note("out of memory");
  } catch (const std::exception& error) {
    print_note(error.what());
  }
  return kFailureStatus;
}

}  // namespace
}  // namespace sonde

int main(int argc, char** argv) {
  sonde::occupy_closed_standard_streams();
  return sonde::run_command_line({argv + 1, argv + argc});
}
