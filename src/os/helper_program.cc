#include "os/helper_program.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "os/launching.h"

namespace sonde {

Outcome run_helper_program(std::vector<std::string> arguments, std::string* output) {
  int ends[2] = {-1, -1};
  if (output && pipe2(ends, O_CLOEXEC) != 0) fail("cannot make a pipe: {}", errno_text());
  const UniqueFd reading(ends[0]);
  UniqueFd writing(ends[1]);
  SpawnOptions options;
  if (output) options.streams = {STDIN_FILENO, writing.get(), writing.get()};
  int32_t pid = 0;
  if (const int error = spawn_program(arguments, options, pid)) {
    throw launch_error(arguments[0], error);
  }
  writing.reset();
  if (output) *output = read_to_end(reading.get()).value_or("");
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return outcome_of(status, {});
}

}  // namespace sonde
