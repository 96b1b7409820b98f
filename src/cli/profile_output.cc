#include "cli/profile_output.h"

#include <unistd.h>

#include "base/gzip.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/symbol_places.h"
#include "cli/terminal.h"
#include "cli/viewer_server.h"
#include "format/firefox_writer.h"
#include "format/summary.h"

namespace sonde {
namespace {

void save_profile(const Profile& profile, const std::string& path) {
  OutputFile file(path);
  if (path.ends_with(".gz")) {
    GzipWriter gzip(file);
    write_firefox_profile(profile, gzip);
    gzip.finish();
  } else {
    write_firefox_profile(profile, file);
  }
  file.commit();
}

std::string next_command(const Profile& profile, const std::string& path) {
  if (profile.heap) return "sonde report " + path;
  if (profile.events.empty()) return "sonde analyze " + path;
  const bool is_waiting = profile.coverage.switches && is_mostly_waiting(profile);
  return fmt::format("sonde report {} --tree{}", path, is_waiting ? " --weight wait" : "");
}

}  // namespace

void save_and_summarize(Profile& profile, const MakingOptions& options) {
  if (!options.profile_name.empty()) profile.recording.name = options.profile_name;
  TextPage page(text_style_for(STDERR_FILENO));
  add_summary(profile, page);
  try {
    show_progress("Saving");
    save_profile(profile, options.output_path);
  } catch (const Error&) {
    print_to_stderr(page.text());  // the answer is still worth having
    throw;
  }
  if (!OutputFile::is_stdout(options.output_path)) {
    page.line(fmt::format("Saved {}. Next: {}", options.output_path,
                          next_command(profile, quoted_for_shell(options.output_path))));
  }
  print_to_stderr(page.text());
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
  std::optional<ProgramRun> program(std::in_place, launch, profile);
  record(finder, *program, profile);
  save_and_summarize(profile, making);
  const int status = program->exit_status();
  const bool serves = !program->was_told_to_exit() && should_serve(making);
  program.reset();
  if (serves) serve_profile(profile, making.server, finder);
  return status;
}

}  // namespace sonde
