#pragma once

#include "base/input_file.h"
#include "model/profile.h"
#include "session/observer.h"
#include "session/options.h"

namespace sonde {

// A file of any kind that we know, told by its content.
class ProfileInput {
 public:
  // Throws if it is none of them.
  ProfileInput(const std::string& path, Observer& observer);

  // For messages.
  const std::string& name() const { return file_.name(); }
  bool is_recording() const { return kind_ != Kind::kJson && kind_ != Kind::kFolded; }
  bool may_hold_arguments() const { return kind_ == Kind::kJson || kind_ == Kind::kPartial; }
  // Whether the viewer can take the file's own bytes. Else it needs what `read` makes of them.
  bool suits_viewer() const;

  // Throws if writing `output_path` would destroy this file.
  void refuse_to_replace(const std::string& output_path) const;

  // It also looks in this file's directory.
  FileFinder make_finder(const SymbolOptions& options) const;

  // Only one of these may be called. The options matter only for a recording, apart from which
  // arguments are kept. Our own files keep those that they were saved with, unless none is wanted.
  Profile read(const FileFinder& finder, const IngestOptions& ingest = {},
               const ImportOptions& options = {});
  struct ViewerInput {
    std::string json;
    Table<ModuleId, Module> modules;
  };
  ViewerInput read_for_viewer();
  // Takes back the JSON of `read_for_viewer`, so that `read` can still be called.
  void put_back(std::string json) { file_.put_back(std::move(json)); }

 private:
  enum class Kind : uint8_t { kJson, kFolded, kPartial, kPerfData, kTraceDat, kTraceText };

  Kind identify();
  Profile import_recording(const FileFinder& finder, IngestOptions ingest,
                           const ImportOptions& options);
  Profile read_partial(const FileFinder& finder, const IngestOptions& options);
  Profile read_folded_stacks();
  Profile read_json(const FileFinder& finder, KeptArguments kept);
  std::string sidecar_path() const;

  Observer& observer_;
  std::string path_;
  InputFile file_;
  Kind kind_;
};

}  // namespace sonde
