#include "analysis/thinning.h"
#include "base/output_file.h"
#include "cli/profile_input.h"
#include "cli/profile_output.h"
#include "cli/symbol_places.h"
#include "cli/terminal.h"
#include "cli/viewer_server.h"
#include "ingest/track_shaping.h"

namespace sonde {

int run(const ImportOptions& options) {
  const MakingOptions& making = options.making;
  ProfileInput input(options.input_path);
  input.refuse_to_replace(making.output_path);
  OutputFile::check_writable(making.output_path);
  const FileFinder finder = make_file_finder(making.symbols, options.input_path);
  Profile profile = input.read(finder, options);
  if (!input.is_recording()) {
    shape_tracks(profile, making.ingest);
    if (making.ingest.per_cpu_threads || making.ingest.switch_markers || making.jit_markers ||
        !options.arch_name.empty()) {
      print_note(
          "--per-cpu-threads, --cswitch-markers, --jit-markers and --override-arch do nothing to a "
          "finished profile.");
    }
  }
  if (profile.threads.empty() && making.ingest.chooses_processes()) {
    fail("no process in {} matches --pid or --name", options.input_path);
  }
  if (options.thinning > 1) {
    if (profile.heap) fail("--thin does not apply to a heap profile, which holds no samples");
    thin_profile(profile, options.thinning);
  }
  save_and_summarize(profile, making);
  if (should_serve(making)) serve_profile(profile, making.server, finder);
  return 0;
}

}  // namespace sonde
