#include "cli/profile_output.h"

#include <unistd.h>

#include "base/environment.h"
#include "base/gzip.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/symbol_places.h"
#include "cli/terminal.h"
#include "cli/viewer_limit.h"
#include "cli/viewer_server.h"
#include "format/profile/firefox_writer.h"
#include "ingest/command_tracker.h"
#include "report/summary.h"

namespace sonde {
namespace {

// Returns a clause that says what became of the recording.
std::string rescue(const Profile& profile, ProgressFile& progress) {
  for (const std::string_view directory :
       {environment_value("TMPDIR"), std::string_view("/tmp"), std::string_view("/var/tmp"),
        environment_value("HOME")}) {
    if (directory.empty()) continue;
    const std::string path = fmt::format("{}/sonde-{}.json.gz", directory, random_hex(4));
    try {
      save_profile(profile, path);
    } catch (const Error&) {
      continue;
    }
    progress.remove();
    return "the profile is saved as " + path + " instead";
  }
  return progress.path().empty() ? "it could not be saved elsewhere either"
                                 : "what was saved while recording is in " + progress.path();
}

// Empty if there is nothing more to see.
std::string next_command(Finding finding, const std::string& path) {
  switch (finding) {
    case Finding::kNothing: return "";
    case Finding::kCpu: return fmt::format("sonde report {} --tree", path);
    case Finding::kWaiting: return fmt::format("sonde report {} --tree --weight wait", path);
    case Finding::kLocks: return next_command(Finding::kWaiting, path) + " --waiting-for lock";
    case Finding::kProcesses: return fmt::format("sonde report {} --processes", path);
    case Finding::kSchedule: return "sonde analyze " + path;
    case Finding::kHeap: break;
  }
  return "sonde report " + path;
}

}  // namespace

size_t save_profile(const Profile& profile, const std::string& path) {
  OutputFile file(path);
  size_t json_bytes = 0;
  if (path.ends_with(".gz")) {
    GzipWriter gzip(file);
    json_bytes = write_firefox_profile(profile, gzip);
    gzip.finish();
  } else {
    json_bytes = write_firefox_profile(profile, file);
  }
  file.commit();
  return json_bytes;
}

void save_and_summarize(Profile& profile, const MakingOptions& options, ProgressFile* progress) {
  if (!options.profile_name.empty()) profile.recording.name = options.profile_name;
  TextPage page(text_style_for(STDERR_FILENO));
  const Finding finding = add_summary(profile, page);
  size_t json_bytes = 0;
  try {
    show_progress("Saving");
    json_bytes = save_profile(profile, options.output_path);
  } catch (const Error& error) {
    print_to_stderr(page.text());  // the answer is still worth having
    if (!progress) throw;
    fail("{}; {}", error.what(), rescue(profile, *progress));
  }
  if (progress) progress->remove();
  const bool is_stdout = OutputFile::is_stdout(options.output_path);
  if (!is_stdout) {
    const std::string next = next_command(finding, quoted_for_shell(options.output_path));
    page.line(
        fmt::format("Saved {}.{}{}", options.output_path, next.empty() ? "" : " Next: ", next));
  }
  print_to_stderr(page.text());
  warn_if_too_large(json_bytes, is_stdout ? "" : options.output_path, profile.heap.has_value());
}

bool should_serve(const MakingOptions& options) {
  // Outside the foreground, nobody could stop it with Ctrl-C.
  const bool has_terminal = isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
  return !options.save_only && (options.server.was_configured ||
                                (has_terminal && !OutputFile::is_stdout(options.output_path)));
}

int record_and_save(const LaunchOptions& launch, const MakingOptions& making,
                    const std::function<void(const FileFinder&, ProgramRun&, Profile&)>& record) {
  OutputFile::check_writable(making.output_path);
  const FileFinder finder = make_file_finder(making.symbols);
  Profile profile;
  profile.recording.command =
      launched_command_to_save(launch.command.arguments, making.ingest.kept_arguments);
  std::optional<ProgramRun> program(std::in_place, launch, making.output_path, profile);
  record(finder, *program, profile);
  save_and_summarize(profile, making, &program->progress());
  const int status = program->exit_status();
  const bool serves = !program->was_told_to_exit() && should_serve(making);
  program.reset();
  if (serves) serve_profile(profile, making.server, finder);
  return status;
}

}  // namespace sonde
