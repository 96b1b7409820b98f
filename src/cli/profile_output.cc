#include "cli/profile_output.h"

#include <absl/strings/ascii.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/output_file.h"
#include "base/text.h"
#include "os/machine.h"
#include "report/summary.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

// Empty if there is nothing more to see.
std::string next_command(Finding finding, const std::string& path) {
  switch (finding) {
    case Finding::kNothing: return "";
    case Finding::kCpu: return fmt::format("sonde report {} --tree", path);
    case Finding::kWaiting: return fmt::format("sonde report {} --tree --weight wait", path);
    case Finding::kLocks: return next_command(Finding::kWaiting, path) + " --waiting-for lock";
    case Finding::kProcesses: return fmt::format("sonde report {} --processes", path);
    case Finding::kSchedule: return "sonde analyze " + path;
    case Finding::kHeap: break;
  }
  return "sonde report " + path;
}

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

void save_and_summarize(Profile& profile, const MakingOptions& options, LiveRecording* recording) {
  if (!options.profile_name.empty()) profile.recording.name = options.profile_name;
  TextPage page(text_style_for(STDERR_FILENO));
  const Finding finding = add_summary(profile, page);
  size_t json_bytes = 0;
  try {
    terminal().on_activity("Saving");
    json_bytes = recording ? recording->save() : save_profile(profile, options.output_path);
  } catch (const Error&) {
    print_to_stderr(page.text());  // the answer is still worth having
    throw;
  }
  const bool is_stdout = OutputFile::is_stdout(options.output_path);
  if (!is_stdout) {
    const std::string next = next_command(finding, quoted_for_shell(options.output_path));
    page.line(
        fmt::format("Saved {}.{}{}", options.output_path, next.empty() ? "" : " Next: ", next));
  }
  print_to_stderr(page.text());
  warn_if_too_large(json_bytes, is_stdout ? "" : options.output_path, profile.heap.has_value());
}

bool should_serve(const MakingOptions& options) {
  // Outside the foreground, nobody could stop it with Ctrl-C.
  const bool has_terminal = isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
  return !options.save_only && (options.server.was_configured ||
                                (has_terminal && !OutputFile::is_stdout(options.output_path)));
}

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
