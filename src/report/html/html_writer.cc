#include <absl/strings/escaping.h>

#include "base/error.h"
#include "base/gzip.h"
#include "report/html/html_parts.h"
#include "report/html/html_report.h"

namespace sonde {

// Whatever comes from the profile is in the base64, so no name can be taken for markup.
void write_html(const HtmlReport& report, Writer& out) {
  StringWriter data;
  GzipWriter gzip(data);
  write_html_data(report, gzip);
  gzip.finish();

  const HtmlParts parts = embedded_html_parts();
  std::string_view rest = parts.document;
  const auto fill_in = [&](std::string_view placeholder, const std::string& content) {
    const size_t at = rest.find(placeholder);
    SONDE_ASSERT(at != std::string_view::npos);
    out.write(rest.substr(0, at));
    out.write(absl::Base64Escape(content));
    rest.remove_prefix(at + placeholder.size());
  };
  fill_in("{{script_hash}}", absl::HexStringToBytes(std::string(parts.script_sha256_hex)));
  fill_in("{{style_hash}}", absl::HexStringToBytes(std::string(parts.style_sha256_hex)));
  fill_in("{{data}}", data.text);
  out.write(rest);
}

}  // namespace sonde
