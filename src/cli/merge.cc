#include "analysis/profile_merger.h"
#include "base/output_file.h"
#include "cli/option_groups.h"
#include "cli/profile_output.h"
#include "cli/verbs.h"
#include "passes/profile_repair.h"
#include "session/profile_input.h"
#include "session/symbol_places.h"

namespace sonde {
namespace {

Profile merge_files(const std::vector<std::string>& paths, const MakingOptions& making) {
  ProfileMerger merger;
  for (const std::string& path : paths) {
    terminal().on_activity(fmt::format("Merging {}", path));
    ProfileInput input(path, terminal());
    input.refuse_to_replace(making.output_path);
    merger.add(input.read(input.make_finder(making.symbols), making.ingest), input.name());
  }
  Profile profile = std::move(merger).finish();
  bound_figures(profile);
  return profile;
}

}  // namespace

int run_merge(const std::vector<std::string>& arguments) {
  VerbParser parser("merge",
                    "Usage: sonde merge [OPTIONS] FILE...\n\n"
                    "Joins the profiles of several runs, ranks or hosts, and keeps their origins.",
                    "  sonde merge rank*.json.gz -o all.json.gz\n"
                    "  sonde report all.json.gz --origin rank3\n");
  MakingOptions making{.output_path = "merged.json.gz"};
  declare_saving_options(parser, making);
  declare_argument_options(parser, making.ingest.kept_arguments);
  const std::vector<std::string> paths = parse_making(parser, arguments, making);
  if (paths.empty()) parser.fail_usage("no file was given");

  OutputFile::check_writable(making.output_path);
  Profile profile = merge_files(paths, making);
  save_and_summarize(profile, making);
  if (should_serve(making)) {
    serve_profile(profile, making.server, make_file_finder(making.symbols, terminal()));
  }
  return 0;
}

}  // namespace sonde
