#include "cli/option_groups.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "cli/viewer_server.h"
#include "report/html/html_report.h"
#include "session/profile_input.h"

namespace sonde {

int run_load(const std::vector<std::string>& arguments) {
  VerbParser parser("load",
                    "Usage: sonde load [OPTIONS] FILE\n\n"
                    "Serves a profile, its sources and its machine code to the Firefox Profiler,\n"
                    "and beside that a report that needs no internet.",
                    "  sonde load profile.json.gz\n"
                    "  sonde load --no-open --port 4000 perf.data\n");
  ServerOptions server;
  SymbolOptions symbols;
  declare_viewer_options(parser, server, symbols);
  const std::string path = parser.only_file(parser.parse(arguments));

  ProfileInput input(path, terminal());
  const FileFinder finder = input.make_finder(symbols);
  if (input.suits_viewer()) {
    // Another tool's profile may hold more than our model does. The viewer asks us for its symbols.
    ProfileInput::ViewerInput content = input.read_for_viewer();
    warn_if_too_large(content.json.size(), path, false);
    // The file may have been a pipe, or may be replaced while it is served.
    std::optional<Profile> own;
    const auto write_report = [&](const SourceReader& read_source, Writer& out) {
      if (!own) {
        input.put_back(content.json);
        own = input.read(finder);
      }
      write_html({.profile = *own, .read_source = read_source}, out);
    };
    const auto write_json = [&](Writer& out) { out.write(content.json); };
    serve_json(write_json, std::move(content.modules), write_report, server, finder);
    return 0;
  }
  const Profile profile = input.read(finder);
  print_notes(profile.diagnostics);
  serve_profile(profile, server, finder, path);
  return 0;
}

}  // namespace sonde
