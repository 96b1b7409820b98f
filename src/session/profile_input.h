#pragma once

#include "base/input_file.h"
#include "model/profile.h"
#include "session/file_kinds.h"
#include "session/observer.h"
#include "session/options.h"

namespace sonde {

// A file of any kind that we know, told by its content.
class ProfileInput {
 public:
  // Throws on an unknown kind.
  ProfileInput(const std::string& path, Observer& observer);

  // For messages.
  const std::string& name() const { return file_.name(); }
  bool is_recording() const { return kind_ < FileKind::kJson; }
  // Its notes were shown when it was made.
  bool is_saved_profile() const { return is_saved_profile_; }
  bool may_hold_arguments() const {
    return kind_ == FileKind::kJson || kind_ == FileKind::kPartial ||
           kind_ == FileKind::kHeaptrack || kind_ == FileKind::kMassif;
  }
  // Whether the viewer can take the file's own bytes. Else the file must go through `read`.
  bool suits_viewer() const;

  // Throws if writing `output_path` would destroy this file.
  void refuse_to_replace(const std::string& output_path) const;

  // Also searches this file's directory.
  FileFinder make_finder(const SymbolOptions& options) const;

  // Call `read` or `read_for_viewer`, once. Of the options, only `kept_arguments` applies to a
  // finished profile. sonde's own files keep their saved arguments, unless none is wanted.
  Profile read(const FileFinder& finder, const IngestOptions& ingest = {},
               const ImportOptions& options = {});
  struct ViewerInput {
    std::string json;
    Table<ModuleId, Module> modules;
  };
  ViewerInput read_for_viewer();
  // The two profiles of differential folded stacks. None for any other file, which is still unread.
  std::optional<std::array<Profile, 2>> read_before_and_after();
  // Takes back the JSON of `read_for_viewer`, so that `read` can still be called.
  void put_back(std::string json) { file_.put_back(std::move(json)); }

 private:
  Profile import_recording(const FileFinder& finder, IngestOptions ingest,
                           const ImportOptions& options);
  Profile read_partial(const FileFinder& finder, const IngestOptions& options);
  Profile read_finished(const FileFinder& finder, KeptArguments kept);
  Profile read_json();
  std::string sidecar_path() const;

  Observer& observer_;
  std::string path_;
  InputFile file_;
  Diagnostics notes_;  // of what stood above the data
  std::string title_;  // for a recording that has no name
  FileKind kind_;
  bool is_saved_profile_ = false;
};

}  // namespace sonde
