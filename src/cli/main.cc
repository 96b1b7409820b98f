#include <fcntl.h>
#include <unistd.h>

#include "cli/manual/help_text.h"
#include "cli/terminal.h"
#include "cli/verb_parser.h"
#include "cli/verbs.h"
#include "session/options.h"

namespace sonde {
namespace {

int run_verb(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    print_to_stderr(overview_of_verbs());
    return kUsageStatus;
  }
  const std::string& name = arguments[0];
  if (name == "-h" || name == "--help") {
    print_to_stdout(overview_of_verbs());
    return 0;
  }
  if (name == "-V" || name == "--version") {
    print_to_stdout("sonde " SONDE_VERSION "\n");
    return 0;
  }
  try {
    return verb_named(name).run({arguments.begin() + 1, arguments.end()});
  } catch (const HelpWanted& wanted) {
    print_to_stdout(help_text(wanted.manual, false));
    return 0;
  }
}

// Else our first file would become stdout or stderr. The program still finds them closed.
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
