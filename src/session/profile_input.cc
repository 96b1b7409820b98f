#include "session/profile_input.h"

#include <algorithm>

#include "base/text.h"
#include "import/chrome_trace_reader.h"
#include "import/cpuprofile_reader.h"
#include "import/dhat_reader.h"
#include "import/folded_reader.h"
#include "import/gperftools_reader.h"
#include "import/heaptrack_reader.h"
#include "import/massif_reader.h"
#include "import/other_formats.h"
#include "import/perf_script_source.h"
#include "import/pprof_reader.h"
#include "import/speedscope_reader.h"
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

// None if the viewer can show the file as it is.
std::optional<Profile> convert_json(JsonValue root) {
  if (is_cpuprofile(root)) return read_cpuprofile(root);
  if (is_chrome_trace(root)) return read_chrome_trace(root);
  if (is_speedscope_file(root)) return read_speedscope(root);
  if (const std::string_view other = describe_other_json(root); !other.empty()) {
    fail("it is {}", other);
  }
  if (!is_dhat_file(root)) return std::nullopt;
  Profile profile;
  DhatReader(profile).add_file(root);
  return profile;
}

// Those that were skipped are blank, so that the others keep their numbers.
std::string text_with_all_lines(InputFile& file) {
  return std::move(file.read_rest().insert(0, file.skipped_line_count(), '\n'));
}

// That of `perf record --threads` has its header in this file.
std::string file_of_directory(const std::string& path) {
  return open_regular_file(path + "/data") ? path + "/data" : path;
}

}  // namespace

ProfileInput::ProfileInput(const std::string& path, Observer& observer)
    : observer_(observer),
      path_(file_of_directory(path)),
      file_(path_),
      title_(repair_utf8(base_name(
          path_ == path ? file_.name() : path.substr(0, path.find_last_not_of('/') + 1)))),
      kind_(identify_file(file_, notes_)) {}

// samply's symbol file: the profile's name with a new extension.
std::string ProfileInput::sidecar_path() const {
  return path_.substr(0, path_.rfind('.')) + ".syms.json";
}

bool ProfileInput::suits_viewer() const {
  return kind_ == FileKind::kJson && !open_regular_file(sidecar_path());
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
  if (options.instance && kind_ != FileKind::kTraceDat && kind_ != FileKind::kTraceText) {
    observer_.on_note("--instance does nothing: only traces have instances.");
  }
  const KeptArguments kept = ingest.kept_arguments;
  Profile profile = kind_ == FileKind::kPartial ? read_partial(finder, ingest)
                    : is_recording()            ? import_recording(finder, ingest, options)
                                                : read_finished(finder, kept);
  profile.diagnostics.add(notes_);
  if (file_.is_cut_short() && std::ranges::count(profile.diagnostics.notes(),
                                                 BlindSpot::kUnfinished, &Note::blind_spot) == 0) {
    profile.diagnostics.note("Warning: the compressed file is cut short. What came before is here.",
                             BlindSpot::kUnfinished);
  }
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
    std::optional<Profile> profile = convert_json(document.root());
    if (!profile) {
      input.modules = read_firefox_modules(document.root());
      return;
    }
    filter_arguments_in_names(*profile);
    bound_figures(*profile);
    StringWriter json;
    write_firefox_profile(*profile, json);
    input = {std::move(json.text), std::move(profile->modules)};
  });
  return input;
}

std::optional<std::array<Profile, 2>> ProfileInput::read_before_and_after() {
  if (kind_ != FileKind::kFolded) return std::nullopt;
  std::string text = text_with_all_lines(file_);
  if (!is_differential(text)) {
    file_.put_back(std::move(text.erase(0, file_.skipped_line_count())));
    return std::nullopt;
  }
  return naming_file_on_failure(file_.name(), [&] {
    std::array sides{read_folded(text, FoldedColumn::kBefore),
                     read_folded(text, FoldedColumn::kAfter)};
    for (const Profile& side : sides) check_stack_depths(side);
    return sides;
  });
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
  if (kind_ == FileKind::kPerfData) {
    read_perf_data(file_, {options.arch_name, on_progress, directory_name(path_)}, ingestor,
                   profile.diagnostics);
  } else if (kind_ == FileKind::kPerfScript) {
    observer_.on_activity("Importing");
    naming_file_on_failure(file_.name(), [&] { read_perf_script(file_, ingestor, profile); });
  } else {
    observer_.on_activity("Importing");
    (kind_ == FileKind::kTraceDat ? read_trace_dat : read_trace_text)(
        file_, options.instance, ingestor, profile.diagnostics);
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
  if (profile.recording.name.empty()) profile.recording.name = title_;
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

Profile ProfileInput::read_json() {
  const JsonDocument document(std::bind_front(&InputFile::read, &file_));
  if (std::optional<Profile> profile = convert_json(document.root())) return std::move(*profile);
  Profile profile = read_firefox_profile(document.root());
  is_saved_profile_ = is_own_profile(document.root());
  return profile;
}

Profile ProfileInput::read_finished(const FileFinder& finder, KeptArguments kept) {
  Profile profile = naming_file_on_failure(file_.name(), [&] {
    switch (kind_) {
      case FileKind::kFolded: return read_folded(text_with_all_lines(file_));
      case FileKind::kPprof: return read_pprof(file_, finder);
      case FileKind::kGperftools: return read_gperftools(file_, finder);
      case FileKind::kHeaptrack: return read_heaptrack(file_);
      case FileKind::kMassif: return read_massif(file_);
      default: return read_json();
    }
  });
  if (!is_saved_profile_) {
    if (may_hold_arguments() && kept == KeptArguments::kHarmless) {
      filter_arguments_in_names(profile);
    }
    if (profile.recording.name.empty()) profile.recording.name = title_;
  }
  if (kind_ == FileKind::kJson && finder.has_chosen_places()) {
    reopen_poorly_named_frames(profile, finder);
  }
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
