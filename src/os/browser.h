#pragma once

#include <string>

namespace sonde {

// Starts $BROWSER, or the desktop's browser, without waiting for it. False if there is none.
bool open_in_browser(const std::string& url);

}  // namespace sonde
