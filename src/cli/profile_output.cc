#include "cli/profile_output.h"

#include <unistd.h>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text.h"
#include "report/summary.h"
#include "report/units.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

// Empty if there is nothing more to see.
std::string next_command(Finding finding, const std::string& path) {
  switch (finding) {
    case Finding::kNothing: return "";
    case Finding::kCpu: return fmt::format("sonde report {} --tree", path);
    case Finding::kWaiting: return fmt::format("sonde report {} --tree --weight wait", path);
    case Finding::kLocks: return next_command(Finding::kWaiting, path) + " --waiting-for lock";
    case Finding::kProcesses: return fmt::format("sonde report {} --processes", path);
    case Finding::kSchedule: return "sonde analyze " + path;
    case Finding::kSlowSpans: return fmt::format("sonde report {} --slowest", path);
    case Finding::kHeap: break;
  }
  return "sonde report " + path;
}

}  // namespace

void save_and_summarize(Profile& profile, const MakingOptions& options, LiveRecording* recording) {
  if (!options.profile_name.empty()) profile.recording.name = options.profile_name;
  TextPage page(text_style_for(STDERR_FILENO));
  const Finding finding = add_summary(profile, page);
  size_t json_bytes = 0;
  try {
    terminal().on_activity("Saving");
    json_bytes = recording ? recording->save() : save_profile(profile, options.output_path);
  } catch (const Error&) {
    print_to_stderr(page.text());  // the summary is still useful
    throw;
  }
  const bool is_stdout = OutputFile::is_stdout(options.output_path);
  if (!is_stdout) {
    const std::string next = next_command(finding, quoted_for_shell(options.output_path));
    page.line(
        fmt::format("Saved {}.{}{}", options.output_path, next.empty() ? "" : " Next: ", next));
  }
  print_to_stderr(page.text());
  warn_if_too_large(json_bytes, is_stdout ? "" : options.output_path, profile.heap.has_value());
}

int record_in_windows(const RecordOptions& options) {
  LiveRecording recording(options, terminal());
  const WindowKeeper::Result result = recording.record_windows(options);
  if (options.windows.keeps_last()) {
    save_and_summarize(recording.profile(), options.making, &recording);
  } else {
    TextPage page(text_style_for(STDERR_FILENO));
    add_summary(recording.profile(), page);
    page.line("That is of the last window.");
    print_to_stderr(page.text());
  }
  if (result.dated_count != 0) {
    const std::optional<size_t> most = options.windows.most_files;
    const bool has_deleted = most && std::cmp_less(*most, result.dated_count);
    print_to_stderr(fmt::format("Saved {}{}. Next: sonde merge {} -o all.json.gz\n",
                                format_counted(result.dated_count, "window"),
                                has_deleted ? fmt::format(", and kept the last {}", *most) : "",
                                result.dated_pattern));
  }
  const int status = recording.see_program_out().status;
  if (!result.failure.empty()) fail("{}", result.failure);
  return status;
}

bool should_serve(const MakingOptions& options) {
  // Ctrl-C could not stop a server in the background.
  const bool has_terminal = isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
  return !options.save_only && (options.server.was_configured ||
                                (has_terminal && !OutputFile::is_stdout(options.output_path)));
}

}  // namespace sonde
