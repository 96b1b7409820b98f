#pragma once

#include <functional>
#include <string_view>

#include "base/writer.h"

namespace sonde {

// The files of src/page/, as cmake/embed_page.cmake has joined them.
struct HtmlParts {
  std::string_view document;  // with {{script_hash}}, {{style_hash}} and {{data}} left to fill in
  std::string_view script_sha256_hex;
  std::string_view style_sha256_hex;
};

HtmlParts embedded_html_parts();

// That document, around the JSON that `write_data` gives.
void write_html_document(const std::function<void(Writer&)>& write_data, Writer& out);

}  // namespace sonde
