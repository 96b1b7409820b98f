#pragma once

#include "session/observer.h"
#include "session/options.h"

namespace sonde {

// Nothing is fetched unless the options, or the environment, ask for it. The directory of
// `input_path`, if there is one, is searched too.
FileFinder make_file_finder(const SymbolOptions& options, Observer& observer,
                            const std::string& input_path = {});

}  // namespace sonde
