#include "base/output_file.h"
#include "cli/profile_input.h"
#include "cli/symbol_places.h"
#include "cli/terminal.h"
#include "format/dhat_writer.h"
#include "format/folded_writer.h"

namespace sonde {

int run(const ExportOptions& options) {
  const ReadingOptions& reading = options.reading;
  ProfileInput input(reading.input_path);
  input.refuse_to_replace(options.output_path);
  OutputFile::check_writable(options.output_path);
  const Profile profile = input.read(make_file_finder(reading.symbols, reading.input_path));
  if (input.is_recording()) print_notes(profile.diagnostics);
  const Selection selection =
      select_samples(profile, find_weight(profile, reading.weight), reading.filter);
  if (selection.total.samples == 0) print_note("there are no samples to export.");
  const Inlined inlined = reading.hides_inlined ? Inlined::kInTheirCallers : Inlined::kAsFrames;
  OutputFile out(options.output_path);
  switch (options.format) {
    case ExportOptions::Format::kFolded: write_folded(profile, selection, inlined, out); break;
    case ExportOptions::Format::kDhat: write_dhat(profile, reading.filter, inlined, out); break;
  }
  out.commit();
  return 0;
}

}  // namespace sonde
