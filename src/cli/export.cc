#include <absl/strings/str_join.h>
#include <unistd.h>

#include <set>

#include "base/output_file.h"
#include "base/text.h"
#include "cli/option_groups.h"
#include "cli/output_name.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "export/dhat_writer.h"
#include "export/folded_writer.h"
#include "export/pprof_writer.h"
#include "passes/time_cut.h"
#include "report/flame/flame_graphs.h"
#include "report/html/html_report.h"
#include "session/profile_input.h"
#include "session/source_reader.h"

namespace sonde {
namespace {

enum class ExportFormat : uint8_t { kFolded, kDhat, kSvg, kPprof, kHtml };

void refuse_misleading_name(const std::string& path) {
  const std::string_view promised = format_promised_by(path);
  if (promised.empty() || path.ends_with(".folded")) return;
  throw UsageError(fmt::format(
      "{} would be folded stacks, and not {}; end it in .html, .svg, .pb.gz or .txt, or give "
      "--format{}",
      path, promised,
      promised == "JSON" ? "; `sonde report --json` and `sonde import` write JSON" : ""));
}

// With `finder`, it holds source code. The profile names the files, so the user is told which.
void write_page(HtmlReport report, const FileFinder* finder, Writer& out) {
  if (!finder) return write_html(report, out);
  std::set<std::string> directories;
  report.read_source = [&](const Module& module, const std::string& path) {
    std::optional<SourceFile> file = make_source_reader(*finder)(module, path);
    if (file) directories.insert(printable(directory_name(path)));
    return file;
  };
  write_html(report, out);
  print_note(directories.empty() ? "no source file was found, so the page holds no source code."
                                 : fmt::format("the page holds source code from {}.",
                                               absl::StrJoin(directories, ", ")));
}

}  // namespace

int run_export(const std::vector<std::string>& arguments) {
  using enum ExportFormat;
  VerbParser parser("export",
                    "Usage: sonde export [OPTIONS] FILE\n\n"
                    "Writes a profile as a report, or in a format that other tools read.",
                    "  sonde export profile.json.gz -o report.html\n"
                    "  sonde export profile.json.gz --format folded -o stacks.txt\n");
  std::optional<ExportFormat> chosen;
  std::string output_path = "-";
  ReadingOptions reading;
  parser.section("Output");
  parser.choice("-f,--format", "FORMAT", {"folded", "dhat", "svg", "pprof", "html"},
                "folded: a line for each stack (default);\n"
                "html: a report in one file (default for .html);\n"
                "svg: a flame graph (default for .svg);\n"
                "pprof: all weights (default for .pb.gz, .pprof);\n"
                "dhat: a heap profile, for DHAT's viewer",
                [&](size_t index) { chosen = static_cast<ExportFormat>(index); });
  declare_output_path(parser, output_path);
  bool embeds_source = false;
  parser.flag("--source", embeds_source, "Put the sampled lines of source code into the html");
  parse_reading(parser, arguments, reading);
  const ExportFormat format = chosen.value_or(format_by_extension(
      output_path, kFolded,
      {{".html", kHtml}, {".htm", kHtml}, {".svg", kSvg}, {".pb.gz", kPprof}, {".pprof", kPprof}}));
  if (format == kPprof && OutputFile::is_stdout(output_path) && isatty(STDOUT_FILENO)) {
    parser.fail_usage("pprof's format is binary, and stdout is a terminal; name a file with -o");
  }
  if (embeds_source && format != kHtml) parser.fail_usage("--source is for the html format alone");

  ProfileInput input(reading.input_path, terminal());
  input.refuse_to_replace(output_path);
  if (!chosen && format == kFolded) refuse_misleading_name(output_path);
  OutputFile::check_writable(output_path);
  const FileFinder finder = input.make_finder(reading.symbols);
  Profile profile = input.read(finder, reading.ingest);
  cut_to_spans(profile, reading.spans);
  if (!input.is_saved_profile()) print_notes(profile.diagnostics);
  const Selection selection =
      select_samples(profile, find_weight(profile, reading.weight), reading.filter);
  const bool shows_waits_too = format == kHtml && profile.coverage.switches;
  if (selection.total.samples == 0 && !shows_waits_too) {
    print_note("there are no samples to export.");
  }
  const Inlined inlined = reading.inlined;
  OutputFile out(output_path);
  switch (format) {
    case kFolded: write_folded(profile, selection, inlined, out); break;
    case kDhat: write_dhat(profile, reading.filter, inlined, out); break;
    case kHtml:
      write_page({profile, reading.weight, reading.filter, inlined},
                 embeds_source ? &finder : nullptr, out);
      break;
    case kSvg: write_flame_svg(make_flame_graph(profile, selection, inlined), out); break;
    case kPprof: write_pprof(profile, selection.weight, reading.filter, inlined, out); break;
  }
  out.commit();
  return 0;
}

}  // namespace sonde
