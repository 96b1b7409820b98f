#include "base/output_file.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/profile_output.h"
#include "cli/verbs.h"
#include "passes/thinning.h"
#include "passes/track_shaping.h"
#include "session/profile_input.h"

namespace sonde {

int run_import(const std::vector<std::string>& arguments) {
  VerbParser parser("import",
                    "Usage: sonde import [OPTIONS] FILE\n\n"
                    "Converts a file of perf, pprof, trace-cmd, Node.js, speedscope, heaptrack or\n"
                    "Valgrind, and opens it. The other commands read those files too.",
                    "  sonde import perf.data\n"
                    "  perf record -g -o - ./server | sonde import -s -\n");
  ImportOptions options;
  size_t thinning = 1;
  MakingOptions making;
  IngestOptions& ingest = making.ingest;
  parser.section("What to import");
  parser.value("--pid", "PID,...", "Only these processes",
               [&](const std::string& text) { parse_pids(text, ingest.only_pids); });
  parser.list("--name", "TEXT", ingest.only_names, "Only processes with this in their name");
  parser.value("--thin", "N", "Keep one sample in N, if it is too large to view",
               [&](const std::string& text) { thinning = parse_count(text, 1); });
  parser.value("--override-arch", "ARCH", "x86_64 or aarch64, whatever the file says",
               [&](const std::string& text) { options.arch_name = parse_arch_name(text); });
  declare_instance_option(parser, options.instance);
  parser.inert("--coreclr", false, "it matters only while recording");
  declare_making_options(parser, making);
  const std::string path = parser.only_file(parse_making(parser, arguments, making));

  ProfileInput input(path, terminal());
  input.refuse_to_replace(making.output_path);
  OutputFile::check_writable(making.output_path);
  const FileFinder finder = input.make_finder(making.symbols);
  Profile profile = input.read(finder, ingest, options);
  if (ingest.arguments_in_name != 0 && !input.may_hold_arguments()) {
    print_note("--include-args does nothing: this kind of file does not record arguments.");
  }
  if (!input.is_recording()) {
    shape_tracks(profile, ingest);
    if (ingest.per_cpu_threads || ingest.switch_markers || ingest.jit_markers ||
        !options.arch_name.empty()) {
      print_note(
          "--per-cpu-threads, --cswitch-markers, --jit-markers and --override-arch do nothing to a "
          "finished profile.");
    }
  }
  if (profile.threads.empty() && ingest.chooses_processes()) {
    fail("no process in {} matches --pid or --name", path);
  }
  if (thinning > 1) {
    if (profile.heap) fail("--thin does not apply to a heap profile, which holds no samples");
    if (is_folded(profile)) fail("--thin does not apply to folded stacks, which hold only sums");
    if (profile.holds_only_sums()) fail("--thin does not apply to a profile that holds only sums");
    thin_profile(profile, thinning);
  }
  save_and_summarize(profile, making);
  if (should_serve(making)) serve_profile(profile, making.server, finder);
  return 0;
}

}  // namespace sonde
