#pragma once

#include "base/input_file.h"
#include "base/json_reader.h"
#include "binary/file_finder.h"
#include "cli/options.h"
#include "model/profile.h"

namespace sonde {

// A file of any kind that we know, told by its content.
class ProfileInput {
 public:
  // Throws if it is none of them.
  explicit ProfileInput(const std::string& path);

  bool is_recording() const { return is_recording_; }
  // Whether the viewer can take the file's own bytes. Else it needs what `read` makes of them.
  bool suits_viewer() const;

  // Throws if writing `output_path` would destroy this file.
  void refuse_to_replace(const std::string& output_path) const;

  // Only one of these two may be called. The options matter only for a recording.
  Profile read(const FileFinder& finder, const ImportOptions& options = {});
  struct ViewerInput {
    std::string json;
    Table<ModuleId, Module> modules;
  };
  ViewerInput read_for_viewer();

 private:
  Profile import_recording(const FileFinder& finder, const ImportOptions& options);
  Profile read_json(const FileFinder& finder);
  std::string sidecar_path() const;

  std::string path_;
  InputFile file_;
  bool is_recording_;
};

}  // namespace sonde
