#include "cli/profile_input.h"
#include "cli/symbol_places.h"
#include "cli/terminal.h"
#include "cli/viewer_limit.h"
#include "cli/viewer_server.h"

namespace sonde {

int run(const LoadOptions& options) {
  ProfileInput input(options.input_path);
  const FileFinder finder = make_file_finder(options.symbols, options.input_path);
  if (input.suits_viewer()) {
    // Another tool's profile may hold more than our model does. The viewer asks us for its symbols.
    ProfileInput::ViewerInput content = input.read_for_viewer();
    warn_if_too_large(content.json.size(), options.input_path, false);
    serve_json(content.json, std::move(content.modules), options.server, finder);
    return 0;
  }
  const Profile profile = input.read(finder);
  print_notes(profile.diagnostics);
  serve_profile(profile, options.server, finder, options.input_path);
  return 0;
}

}  // namespace sonde
