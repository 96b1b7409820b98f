#include "session/profile_input.h"

#include <algorithm>

#include "base/text.h"
#include "import/dhat_reader.h"
#include "import/folded_reader.h"
#include "import/text_forms.h"
#include "passes/argument_removal.h"
#include "passes/profile_repair.h"
#include "session/pipeline.h"
#include "session/symbol_places.h"
#include "source/ftrace/trace_source.h"
#include "source/perf/data_source.h"
#include "store/firefox_reader.h"
#include "store/firefox_writer.h"
#include "store/partial_file.h"
#include "symbols/symbolicate.h"

namespace sonde {
namespace {

template <class Read>
auto naming_file_on_failure(const std::string& name, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("cannot read ")) throw;  // InputFile names it
    fail("cannot read {}: {}", name, error.what());
  }
}

Profile read_json_profile(JsonValue root, KeptArguments kept) {
  Profile profile;
  if (is_dhat_file(root)) {
    DhatReader(profile).add_file(root);
  } else {
    profile = read_firefox_profile(root);
    if (is_own_profile(root)) return profile;
  }
  if (kept == KeptArguments::kHarmless) filter_arguments_in_names(profile);
  return profile;
}

// A folded stack can start with a brace too, as in "{closure};run 5".
bool starts_json_object(std::string_view start) {
  const std::string_view text = trim(start);
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

std::string refusing_perf_directory(const std::string& path) {
  if (open_regular_file(path + "/data") && open_regular_file(path + "/data.0")) {
    fail("cannot read {}: it is a directory of `perf record --threads`; record without that", path);
  }
  return path;
}

}  // namespace

ProfileInput::ProfileInput(const std::string& path, Observer& observer)
    : observer_(observer), path_(refusing_perf_directory(path)), file_(path), kind_(identify()) {}

ProfileInput::Kind ProfileInput::identify() {
  undo_byte_order_mark(file_);
  if (looks_like_perf_data(file_)) return Kind::kPerfData;
  if (looks_like_trace_dat(file_)) return Kind::kTraceDat;
  if (file_.peek(256).starts_with(kPartialFileStart)) return Kind::kPartial;
  if (starts_json_object(file_.peek(256))) return Kind::kJson;
  if (looks_like_trace_text(file_)) return Kind::kTraceText;
  if (looks_like_perf_script(file_)) {
    fail("cannot read {}: it is the text of `perf script`; give sonde the perf.data itself",
         file_.name());
  }
  if (looks_like_folded(file_)) return Kind::kFolded;
  const std::string_view start = file_.peek(256);
  if (trim(start).starts_with('{')) return Kind::kJson;  // its reader says what is wrong
  if (start.empty()) fail("{} is not a profile: it is empty", file_.name());
  if (start.starts_with("\177ELF")) {
    fail("{0} is not a profile but a program; to profile it, run `sonde record {0}`", file_.name());
  }
  fail(
      "{} is not a profile: sonde reads its own profiles, samply's and DHAT's, perf.data, "
      "traces and folded stacks",
      file_.name());
}

// samply names it after the profile, with one extension replaced.
std::string ProfileInput::sidecar_path() const {
  return path_.substr(0, path_.rfind('.')) + ".syms.json";
}

bool ProfileInput::suits_viewer() const {
  return kind_ == Kind::kJson && !open_regular_file(sidecar_path());
}

void ProfileInput::refuse_to_replace(const std::string& output_path) const {
  if (output_path != "-" && file_.is_at(output_path)) {
    fail("cannot write {}: it is the input; choose another name with -o", output_path);
  }
}

FileFinder ProfileInput::make_finder(const SymbolOptions& options) const {
  return make_file_finder(options, observer_, path_);
}

Profile ProfileInput::read(const FileFinder& finder, const IngestOptions& ingest,
                           const ImportOptions& options) {
  if (options.instance && kind_ != Kind::kTraceDat && kind_ != Kind::kTraceText) {
    observer_.on_note("--instance does nothing: only traces have instances.");
  }
  const KeptArguments kept = ingest.kept_arguments;
  Profile profile = kind_ == Kind::kPartial  ? read_partial(finder, ingest)
                    : kind_ == Kind::kFolded ? read_folded_stacks()
                    : is_recording()         ? import_recording(finder, ingest, options)
                                             : read_json(finder, kept);
  if (kept == KeptArguments::kNone && may_hold_arguments()) remove_all_arguments(profile);
  naming_file_on_failure(file_.name(), [&] {
    bound_figures(profile);
    if (ingest.schedule_only && is_recording()) return;
    check_stack_depths(profile);
    drop_mislabelled_stacks(profile);
  });
  observer_.on_progress_end();
  return profile;
}

ProfileInput::ViewerInput ProfileInput::read_for_viewer() {
  ViewerInput input{file_.read_rest()};
  naming_file_on_failure(file_.name(), [&] {
    const JsonDocument document(input.json);
    if (!is_dhat_file(document.root())) {
      input.modules = read_firefox_modules(document.root());
      return;
    }
    Profile heap = read_json_profile(document.root(), KeptArguments::kHarmless);
    StringWriter json;
    write_firefox_profile(heap, json);
    input = {std::move(json.text), std::move(heap.modules)};
  });
  return input;
}

Profile ProfileInput::import_recording(const FileFinder& finder, IngestOptions ingest,
                                       const ImportOptions& options) {
  ingest.aux_directories.push_back(directory_name(path_));
  ingest.input_written_unix_ns = file_.modified_unix_ns();
  Profile profile;
  Pipeline pipeline(profile, ingest, finder, Pipeline::Preloading::kAtOnce);
  Ingestor& ingestor = pipeline.ingestor();
  const auto on_progress = [&](uint64_t done, uint64_t total) {
    observer_.on_progress("Importing", done, total);
  };
  if (kind_ == Kind::kPerfData) {
    read_perf_data(file_, {options.arch_name, on_progress}, ingestor, profile.diagnostics);
  } else {
    observer_.on_activity("Importing");
    (kind_ == Kind::kTraceDat ? read_trace_dat : read_trace_text)(file_, options.instance, ingestor,
                                                                  profile.diagnostics);
    if (!profile.coverage.switches) {
      for (const Note& note : profile.diagnostics.notes()) observer_.on_note(note.text);
      fail(
          "{} has no scheduler events; record sched_switch and sched_waking, as `trace-cmd record "
          "-e sched` does",
          file_.name());
    }
  }
  pipeline.finish_ingesting();
  drop_unconfirmed_name(profile);
  if (profile.recording.name.empty()) profile.recording.name = base_name(file_.name());
  pipeline.finish_profile(observer_);
  return profile;
}

// Runs the passes, which the unfinished recording never reached.
Profile ProfileInput::read_partial(const FileFinder& finder, const IngestOptions& options) {
  Profile profile = naming_file_on_failure(file_.name(), [&] {
    Profile saved = read_partial_file(file_.read_rest());
    bound_figures(saved);
    return saved;
  });
  observer_.on_activity("Reading symbols");
  run_passes(profile, {options, finder});
  return profile;
}

Profile ProfileInput::read_folded_stacks() {
  const std::string text = file_.read_rest();
  Profile profile = naming_file_on_failure(file_.name(), [&] { return read_folded(text); });
  profile.recording.name = base_name(file_.name());
  return profile;
}

Profile ProfileInput::read_json(const FileFinder& finder, KeptArguments kept) {
  Profile profile = naming_file_on_failure(file_.name(), [&] {
    return read_json_profile(JsonDocument(std::bind_front(&InputFile::read, &file_)).root(), kept);
  });
  if (finder.has_chosen_places()) reopen_poorly_named_frames(profile, finder);
  if (std::ranges::all_of(profile.frames,
                          [](const Frame& frame) { return bool(frame.function); })) {
    return profile;
  }
  if (std::optional<std::string> sidecar = read_file(sidecar_path())) {
    naming_file_on_failure(sidecar_path(),
                           [&] { read_samply_sidecar(JsonDocument(*sidecar).root(), profile); });
  }
  observer_.on_activity("Reading symbols");
  symbolicate(profile, {}, finder);
  return profile;
}

}  // namespace sonde
