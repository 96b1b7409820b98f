#include "cli/output_name.h"

#include <absl/strings/ascii.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "os/machine.h"

namespace sonde {
namespace {

// `rest` follows "%q{", and loses all up to the closing brace.
std::string_view take_variable_value(std::string_view& rest) {
  if (!contains(rest, "}")) fail("\"%q{{{}\" lacks its \"}}\"", rest);
  const std::string name(take_until(rest, '}'));
  const std::string_view value = environment_value(name.c_str());
  if (value.empty()) {
    fail("%q{{{0}}} needs the environment variable {0}, which is unset or empty", name);
  }
  return value;
}

}  // namespace

std::string expand_output_name(std::string_view pattern) {
  std::string name;
  const auto take = [&](std::string_view code) {
    const bool is_next = pattern.starts_with(code);
    if (is_next) pattern.remove_prefix(code.size());
    return is_next;
  };
  while (!pattern.empty()) {
    if (take("%p")) {
      name += std::to_string(getpid());
    } else if (take("%h")) {
      name += this_machine().host_name;
    } else if (take("%q{")) {
      name += take_variable_value(pattern);
    } else if (take("%%")) {
      name += '%';
    } else {
      name += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return name;
}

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
