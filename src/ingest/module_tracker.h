#pragma once

#include <deque>
#include <list>
#include <map>
#include <tuple>

#include "ingest/task_state.h"
#include "model/code_files.h"
#include "model/profile.h"

namespace sonde {

struct MovedCode;
struct PlacedFile;

// Knows which file each mapping is, and turns addresses into frames.
class ModuleTracker {
 public:
  ModuleTracker(Profile& profile, const SourceInfo& source, const FileFinder& finder,
                const BinaryWatcher& watch_binary, bool opens_files_lazily)
      : profile_(profile),
        source_(source),
        finder_(finder),
        watch_binary_(watch_binary),
        opens_files_lazily_(opens_files_lazily) {}

  // Returns false if the mapping is no file, but generated code.
  bool map_user_code(const Event& event, const MappingEvent& mapping, ProcessState& process);
  void map_kernel_code(MappingEvent mapping);

  // `mapping` holds `address`, or is null if none does.
  FrameId user_frame(RuntimeAddress address, const Mapping* mapping, ProcessState& process);
  FrameId kernel_frame(RuntimeAddress address);
  FrameId source_frame(const SourceFrame& source);

  // Takes over the files that `survivors` map, once `earlier` has finished. The others are closed.
  void continue_from(ModuleTracker& earlier, const Survivors& survivors);
  // The same frame as one in the profile of `earlier`, after that. It must have an address.
  FrameId frame_like(const Frame& old, const ModuleTracker& earlier, ProcessState& process);

  // The file of each module. One that was overwritten would give wrong names, and is null.
  std::vector<SharedObject> finish();

 private:
  MappedFile& file_of(const MappingEvent& mapping, int32_t pid);
  std::optional<MovedCode> moved_code_in(Range<RuntimeAddress> range, const ProcessState& process);
  PlacedFile file_with_headers_before(RuntimeAddress address, int32_t pid);
  ModuleId add_module(Module module, SharedObject binary);
  // For code that a runtime generates or interprets.
  ModuleId add_module_without_file(std::string_view name);
  ModuleId module_of(MappedFile& file);
  FrameId generated_frame(RuntimeAddress address, ProcessState& process);
  FrameId intern_frame(RuntimeAddress address, const Mapping* mapping, Category category);
  SymbolId embedded_symbol(RuntimeAddress address, const Mapping& mapping);

  Profile& profile_;
  const SourceInfo& source_;
  const FileFinder& finder_;
  const BinaryWatcher& watch_binary_;  // may be empty
  const bool opens_files_lazily_;
  std::vector<SharedObject> binaries_;  // by module
  std::list<MappedFile> mapped_files_;
  HashMap<ModuleId, MappedFile*> files_by_earlier_id_;
  // By path, build id, inode and generation.
  std::map<std::tuple<std::string, std::string, uint64_t, uint64_t>, MappedFile*> latest_files_;
  AddressSpace kernel_;
  bool kernel_is_running_here_ = false;
  ModuleId generated_module_;
  HashMap<std::pair<ModuleId, ModuleOffset>, FrameId> frames_;
  std::array<ModuleId, kLanguageModuleNames.size()> language_modules_;
  HashMap<std::tuple<ModuleId, StringId, StringId>, FunctionId> source_functions_;
  HashMap<std::tuple<FunctionId, uint32_t, Category>, FrameId> source_frames_;
  HashMap<const EmbeddedSymbols::Entry*, SymbolId> embedded_symbols_;
};

}  // namespace sonde
