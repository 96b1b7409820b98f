#include "report/html/html_document.h"

#include <absl/strings/escaping.h>

#include "base/error.h"
#include "base/hex.h"
#include "report/packed_json.h"

namespace sonde {

void write_html_document(const std::function<void(Writer&)>& write_data, Writer& out) {
  const std::string data = pack_json(write_data);
  const HtmlParts parts = embedded_html_parts();
  std::string_view rest = parts.document;
  const auto fill_in = [&](std::string_view placeholder, const std::string& content) {
    const size_t at = rest.find(placeholder);
    SONDE_ASSERT(at != std::string_view::npos);
    out.write(rest.substr(0, at));
    out.write(content);
    rest.remove_prefix(at + placeholder.size());
  };
  fill_in("{{script_hash}}", absl::Base64Escape(from_hex(parts.script_sha256_hex)));
  fill_in("{{style_hash}}", absl::Base64Escape(from_hex(parts.style_sha256_hex)));
  fill_in("{{data}}", data);
  out.write(rest);
}

}  // namespace sonde
