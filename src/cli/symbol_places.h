#pragma once

#include "binary/file_finder.h"
#include "cli/options.h"

namespace sonde {

// Nothing is fetched unless the options, or the environment, ask for it. The directory of
// `input_path`, if there is one, is searched too.
FileFinder make_file_finder(const SymbolOptions& options, const std::string& input_path = {});

}  // namespace sonde
