#include "analysis/profile_merger.h"
#include "base/output_file.h"
#include "cli/option_groups.h"
#include "cli/profile_output.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "cli/viewer_server.h"
#include "passes/profile_repair.h"
#include "session/profile_input.h"
#include "session/symbol_places.h"

namespace sonde {
namespace {

struct MergeOptions {
  std::vector<std::string> input_paths;
  MakingOptions making{.output_path = "merged.json.gz"};
};

MergeOptions parse_merge(const std::vector<std::string>& arguments) {
  VerbParser parser("merge",
                    "Usage: sonde merge [OPTIONS] FILE...\n\n"
                    "Joins the profiles of several runs, ranks or hosts, and keeps their origins.",
                    "  sonde merge rank*.json.gz -o all.json.gz\n"
                    "  sonde report all.json.gz --origin rank3\n");
  MergeOptions options;
  declare_saving_options(parser, options.making);
  declare_argument_options(parser, options.making.ingest.kept_arguments);
  declare_server_options(parser, options.making.server);
  declare_symbol_options(parser, options.making.symbols);
  options.input_paths = parser.parse(arguments, false);
  if (options.input_paths.empty()) parser.fail_usage("no file was given");
  options.making.server.was_configured = has_server_option(parser);
  return options;
}

Profile merge_files(const MergeOptions& options) {
  ProfileMerger merger;
  for (const std::string& path : options.input_paths) {
    terminal().on_activity(fmt::format("Merging {}", path));
    ProfileInput input(path, terminal());
    input.refuse_to_replace(options.making.output_path);
    merger.add(input.read(make_file_finder(options.making.symbols, terminal(), path),
                          options.making.ingest.kept_arguments),
               input.name());
  }
  Profile profile = std::move(merger).finish();
  bound_figures(profile);
  return profile;
}

}  // namespace

int run_merge(const std::vector<std::string>& arguments) {
  const MergeOptions options = parse_merge(arguments);
  const MakingOptions& making = options.making;
  OutputFile::check_writable(making.output_path);
  Profile profile = merge_files(options);
  save_and_summarize(profile, making);
  if (should_serve(making)) {
    serve_profile(profile, making.server, make_file_finder(making.symbols, terminal()));
  }
  return 0;
}

}  // namespace sonde
