#pragma once

#include <list>

#include "ingest/address_space.h"
#include "ingest/mapped_file.h"
#include "model/profile.h"

namespace sonde {

// Makes frames of the addresses that another tool left unnamed. `symbolicate` names them later.
class RawAddresses {
 public:
  RawAddresses(Profile& profile, const FileFinder& finder) : profile_(profile), finder_(finder) {}

  // The file is used only if it has the mapping's build id or inode.
  void add_mapping(const MappingEvent& mapping);
  FrameId frame_at(RuntimeAddress address);

 private:
  Profile& profile_;
  const FileFinder& finder_;
  std::list<MappedFile> files_;
  HashMap<std::pair<std::string, std::string>, MappedFile*> files_by_identity_;
  AddressSpace code_;
  HashMap<RuntimeAddress, FrameId> frames_;
};

}  // namespace sonde
