#include "base/output_file.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/profile_output.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "cli/viewer_server.h"
#include "passes/thinning.h"
#include "passes/track_shaping.h"
#include "session/profile_input.h"
#include "session/symbol_places.h"

namespace sonde {
namespace {

ImportOptions parse_import(const std::vector<std::string>& arguments) {
  VerbParser parser("import",
                    "Usage: sonde import [OPTIONS] FILE\n\n"
                    "Converts what perf, simpleperf or trace-cmd recorded, and opens it.",
                    "  sonde import perf.data\n"
                    "  perf record -g -o - ./server | sonde import -s -\n");
  ImportOptions options;
  IngestOptions& ingest = options.making.ingest;
  parser.section("What to import");
  parser.value("--pid", "PID,...", "Only these processes",
               [&](const std::string& text) { parse_pids(text, ingest.only_pids); });
  parser.list("--name", "TEXT", ingest.only_names, "Only processes with this in their name");
  parser.value("--thin", "N", "Keep one sample in N, if it is too large to view",
               [&](const std::string& text) { options.thinning = parse_count(text, 1); });
  parser.value("--override-arch", "ARCH", "x86_64 or aarch64, whatever the file says",
               [&](const std::string& text) { options.arch_name = parse_arch_name(text); });
  declare_instance_option(parser, options.instance);
  parser.inert("--coreclr", false, "it matters only while recording");
  declare_making_options(parser, options.making);
  declare_server_options(parser, options.making.server);
  declare_symbol_options(parser, options.making.symbols);
  options.input_path = parser.parse_with_file(arguments);
  options.making.server.was_configured = has_server_option(parser);
  return options;
}

}  // namespace

int run_import(const std::vector<std::string>& arguments) {
  const ImportOptions options = parse_import(arguments);
  const MakingOptions& making = options.making;
  ProfileInput input(options.input_path, terminal());
  input.refuse_to_replace(making.output_path);
  OutputFile::check_writable(making.output_path);
  const FileFinder finder = make_file_finder(making.symbols, terminal(), options.input_path);
  Profile profile = input.read(finder, options);
  if (making.ingest.arguments_in_name != 0 && !input.may_hold_arguments()) {
    print_note("--include-args does nothing: this kind of file does not record arguments.");
  }
  if (!input.is_recording()) {
    shape_tracks(profile, making.ingest);
    if (making.ingest.per_cpu_threads || making.ingest.switch_markers ||
        making.ingest.jit_markers || !options.arch_name.empty()) {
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
    if (is_folded(profile)) fail("--thin does not apply to folded stacks, which hold only sums");
    thin_profile(profile, options.thinning);
  }
  save_and_summarize(profile, making);
  if (should_serve(making)) serve_profile(profile, making.server, finder);
  return 0;
}

}  // namespace sonde
