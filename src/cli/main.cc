#include <fcntl.h>
#include <unistd.h>

#include "cli/options.h"
#include "cli/terminal.h"

namespace sonde {
namespace {

int run(const TextRequest& request) {
  if (request.is_instead_of_usage) {
    print_to_stderr(request.text);
    return kUsageStatus;
  }
  print_to_stdout(request.text);
  return 0;
}

// Else our first file would become stdout or stderr. The program still finds them closed.
void occupy_closed_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

int run_command_line(std::vector<std::string> arguments) {
  try {
    return std::visit([](const auto& request) { return run(request); },
                      parse_command_line(std::move(arguments)));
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
