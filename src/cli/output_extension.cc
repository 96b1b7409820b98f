#include "cli/output_extension.h"

#include <absl/strings/ascii.h>

#include <string>

#include "base/error.h"
#include "cli/view_choices.h"

namespace sonde {

std::string_view format_promised_by(std::string_view path) {
  const std::string lower = absl::AsciiStrToLower(std::string(path));
  return format_by_extension<std::string_view>(
      lower, "",
      {{".html", "HTML"},   {".htm", "HTML"},  {".svg", "SVG"},     {".svgz", "SVG"},
       {".pb.gz", "pprof"}, {".pb", "pprof"},  {".pprof", "pprof"}, {".folded", "folded stacks"},
       {".json", "JSON"},   {".gz", "gzip"},   {".md", "Markdown"}, {".png", "PNG"},
       {".jpg", "JPEG"},    {".jpeg", "JPEG"}, {".gif", "GIF"},     {".pdf", "PDF"},
       {".csv", "CSV"},     {".xml", "XML"},   {".zip", "ZIP"},     {".zst", "Zstandard"},
       {".xz", "xz"},       {".bz2", "bzip2"}});
}

void check_name_of_profile(std::string_view path) {
  const std::string_view format = format_promised_by(path);
  if (format.empty() || format == "JSON" || format == "gzip") return;
  fail("a profile is JSON, and not {}; name it .json.gz, and then see `sonde export`", format);
}

}  // namespace sonde
