#include <unistd.h>

#include "base/output_file.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/output_extension.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "cli/view_choices.h"
#include "export/dhat_writer.h"
#include "export/folded_writer.h"
#include "export/pprof_writer.h"
#include "report/flame/profile_flames.h"
#include "report/html/html_report.h"
#include "session/profile_input.h"
#include "session/symbol_places.h"

namespace sonde {
namespace {

struct ExportOptions {
  enum class Format : uint8_t { kFolded, kDhat, kSvg, kPprof, kHtml };

  Format format = Format::kFolded;
  bool is_format_given = false;
  ReadingOptions reading;
  std::string output_path = "-";
};

ExportOptions::Format export_format_by_extension(std::string_view path) {
  using enum ExportOptions::Format;
  return format_by_extension(
      path, kFolded,
      {{".html", kHtml}, {".htm", kHtml}, {".svg", kSvg}, {".pb.gz", kPprof}, {".pprof", kPprof}});
}

ExportOptions parse_export(const std::vector<std::string>& arguments) {
  VerbParser parser("export",
                    "Usage: sonde export [OPTIONS] FILE\n\n"
                    "Writes a profile as a report, or in a format that other tools read.",
                    "  sonde export profile.json.gz -o report.html\n"
                    "  sonde export profile.json.gz --format folded -o stacks.txt\n");
  ExportOptions options;
  parser.section("Output");
  parser.choice("-f,--format", "FORMAT", {"folded", "dhat", "svg", "pprof", "html"},
                "folded: a line for each stack (default)\n"
                "html: a report in one file (default for .html)\n"
                "svg: a flame graph (default for .svg)\n"
                "pprof: all weights (default for .pb.gz, .pprof)\n"
                "dhat: a heap profile, for DHAT's viewer",
                [&](size_t index) { options.format = static_cast<ExportOptions::Format>(index); });
  declare_output_path(parser, options.output_path);
  parse_reading(parser, arguments, options.reading);
  options.is_format_given = parser.was_given("--format");
  if (!options.is_format_given) {
    options.format = export_format_by_extension(options.output_path);
  }
  if (options.format == ExportOptions::Format::kPprof &&
      OutputFile::is_stdout(options.output_path) && isatty(STDOUT_FILENO)) {
    parser.fail_usage("pprof's format is binary, and stdout is a terminal; name a file with -o");
  }
  return options;
}

void refuse_misleading_name(const ExportOptions& options) {
  const std::string_view promised = format_promised_by(options.output_path);
  if (options.is_format_given || options.format != ExportOptions::Format::kFolded ||
      promised.empty() || options.output_path.ends_with(".folded")) {
    return;
  }
  throw UsageError(fmt::format(
      "{} would be folded stacks, and not {}; end it in .html, .svg, .pb.gz or .txt, or give "
      "--format{}",
      options.output_path, promised,
      promised == "JSON" ? "; `sonde report --json` and `sonde import` write JSON" : ""));
}

}  // namespace

int run_export(const std::vector<std::string>& arguments) {
  const ExportOptions options = parse_export(arguments);
  const ReadingOptions& reading = options.reading;
  ProfileInput input(reading.input_path, terminal());
  input.refuse_to_replace(options.output_path);
  refuse_misleading_name(options);
  OutputFile::check_writable(options.output_path);
  const Profile profile = input.read(
      make_file_finder(reading.symbols, terminal(), reading.input_path), reading.kept_arguments);
  if (input.is_recording() || is_folded(profile)) print_notes(profile.diagnostics);
  const Selection selection =
      select_samples(profile, find_weight(profile, reading.weight), reading.filter);
  if (selection.total.samples == 0) print_note("there are no samples to export.");
  const Inlined inlined = inlined_calls(reading);
  OutputFile out(options.output_path);
  switch (options.format) {
    case ExportOptions::Format::kFolded: write_folded(profile, selection, inlined, out); break;
    case ExportOptions::Format::kDhat: write_dhat(profile, reading.filter, inlined, out); break;
    case ExportOptions::Format::kHtml:
      write_html({profile, reading.weight, reading.filter, inlined}, out);
      break;
    case ExportOptions::Format::kSvg:
      write_flame_svg(make_flame_graph(profile, selection, inlined), out);
      break;
    case ExportOptions::Format::kPprof:
      write_pprof(profile, selection.weight, reading.filter, inlined, out);
      break;
  }
  out.commit();
  return 0;
}

}  // namespace sonde
