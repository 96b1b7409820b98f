#pragma once

#include <absl/strings/escaping.h>

#include <functional>

#include "base/gzip.h"

namespace sonde {

// Data for a script, gzipped and in base64, so that no name can be taken for markup.
// page/packed_json.js reads it.
inline std::string pack_json(const std::function<void(Writer&)>& write_json) {
  StringWriter packed;
  GzipWriter gzip(packed);
  write_json(gzip);
  gzip.finish();
  return absl::Base64Escape(packed.text);
}

}  // namespace sonde
