#include "cli/profile_input.h"

#include <algorithm>

#include "base/text.h"
#include "cli/terminal.h"
#include "format/firefox_reader.h"
#include "ingest/ingestor.h"
#include "source/perf/data_source.h"
#include "symbols/symbolicate.h"

namespace sonde {
namespace {

template <class Read>
auto naming_file_on_failure(const std::string& name, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("cannot read {}: {}", name, error.what());
  }
}

}  // namespace

ProfileInput::ProfileInput(const std::string& path)
    : path_(path), file_(path), is_recording_(looks_like_perf_data(file_)) {
  const std::string_view start = file_.peek(256);
  if (is_recording_ || trim(start).starts_with('{')) return;
  if (start.empty()) fail("{} is not a profile: it is empty", file_.name());
  if (start.starts_with("\x7f"
                        "ELF")) {
    fail("{0} is not a profile but a program; to profile it, run `sonde record {0}`", file_.name());
  }
  fail("{} is not a profile: sonde reads its own profiles, samply's JSON and perf.data",
       file_.name());
}

// samply names it after the profile, with one extension replaced.
std::string ProfileInput::sidecar_path() const {
  return path_.substr(0, path_.rfind('.')) + ".syms.json";
}

bool ProfileInput::suits_viewer() const {
  return !is_recording_ && !open_regular_file(sidecar_path());
}

void ProfileInput::refuse_to_replace(const std::string& output_path) const {
  if (output_path != "-" && resolve_links(output_path) == resolve_links(path_)) {
    fail("cannot write {}: it is the input; choose another name with -o", output_path);
  }
}

Profile ProfileInput::read(const FileFinder& finder, const ImportOptions& options) {
  Profile profile = is_recording_ ? import_recording(finder, options) : read_json(finder);
  clear_progress();
  return profile;
}

ProfileInput::ViewerInput ProfileInput::read_for_viewer() {
  ViewerInput input{file_.read_rest()};
  input.modules = naming_file_on_failure(
      file_.name(), [&] { return read_firefox_modules(JsonDocument(input.json).root()); });
  return input;
}

Profile ProfileInput::import_recording(const FileFinder& finder, const ImportOptions& options) {
  IngestOptions ingest = options.making.ingest;
  ingest.aux_directories.push_back(directory_name(path_));
  Profile profile;
  Ingestor ingestor(profile, ingest, finder);
  const auto on_progress = [](uint64_t done, uint64_t total) {
    show_progress("Importing", done, total);
  };
  read_perf_data(file_, {options.arch_name, on_progress}, ingestor, profile.diagnostics);
  CodeFiles files = ingestor.finish();
  if (profile.recording.name.empty()) profile.recording.name = base_name(file_.name());
  show_progress("Reading symbols");
  symbolicate(profile, std::move(files), finder, options.making.jit_markers);
  return profile;
}

Profile ProfileInput::read_json(const FileFinder& finder) {
  std::string json = file_.read_rest();
  Profile profile = naming_file_on_failure(
      file_.name(), [&] { return read_firefox_profile(JsonDocument(std::move(json)).root()); });
  if (std::ranges::all_of(profile.frames,
                          [](const Frame& frame) { return bool(frame.function); })) {
    return profile;
  }
  if (std::optional<std::string> sidecar = read_file(sidecar_path())) {
    naming_file_on_failure(sidecar_path(),
                           [&] { read_samply_sidecar(JsonDocument(*sidecar).root(), profile); });
  }
  show_progress("Reading symbols");
  symbolicate(profile, {}, finder);
  return profile;
}

}  // namespace sonde
