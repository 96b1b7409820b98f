#include "cli/option_groups.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "cli/viewer_limit.h"
#include "cli/viewer_server.h"
#include "session/profile_input.h"
#include "session/symbol_places.h"

namespace sonde {
namespace {

struct LoadOptions {
  std::string input_path;
  SymbolOptions symbols;
  ServerOptions server;
};

LoadOptions parse_load(const std::vector<std::string>& arguments) {
  VerbParser parser("load",
                    "Usage: sonde load [OPTIONS] FILE\n\n"
                    "Serves a profile, its sources and its machine code to the Firefox Profiler,\n"
                    "and beside that a report that needs no internet.",
                    "  sonde load profile.json.gz\n"
                    "  sonde load --no-open --port 4000 perf.data\n");
  LoadOptions options;
  declare_server_options(parser, options.server);
  declare_symbol_options(parser, options.symbols);
  options.input_path = parser.parse_with_file(arguments);
  return options;
}

}  // namespace

int run_load(const std::vector<std::string>& arguments) {
  const LoadOptions options = parse_load(arguments);
  ProfileInput input(options.input_path, terminal());
  const FileFinder finder = make_file_finder(options.symbols, terminal(), options.input_path);
  if (input.suits_viewer()) {
    // Another tool's profile may hold more than our model does. The viewer asks us for its symbols.
    ProfileInput::ViewerInput content = input.read_for_viewer();
    warn_if_too_large(content.json.size(), options.input_path, false);
    // The file may have been a pipe, or may be replaced while it is served.
    const auto read_profile = [&] {
      input.put_back(content.json);
      return input.read(finder);
    };
    serve_json(content.json, std::move(content.modules), read_profile, options.server, finder);
    return 0;
  }
  const Profile profile = input.read(finder);
  print_notes(profile.diagnostics);
  serve_profile(profile, options.server, finder, options.input_path);
  return 0;
}

}  // namespace sonde
