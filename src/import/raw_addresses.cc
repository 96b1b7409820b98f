#include "import/raw_addresses.h"

#include "base/error.h"

namespace sonde {

void RawAddresses::add_mapping(const MappingEvent& mapping) {
  constexpr size_t kMostFiles = 65536;
  static const SourceInfo kUnknownSource;
  if (mapping.range.begin >= mapping.range.end || mapping.path.empty()) return;
  MappedFile*& file =
      files_by_identity_[{std::string(mapping.path), std::string(mapping.build_id)}];
  if (!file) file = &files_.emplace_back(mapping, kUnknownTask, kUnknownSource, finder_);
  if (files_.size() > kMostFiles) fail("it maps more files than the limit of {}", kMostFiles);
  code_.map(mapping.range, file, mapping.file_offset);
}

FrameId RawAddresses::frame_at(RuntimeAddress address) {
  FrameId& id = frames_[address];
  if (id) return id;
  Frame frame{.address = ModuleOffset{address.value & INT64_MAX}, .category = Category::kUser};
  if (const Mapping* mapping = code_.find(address)) {
    MappedFile& file = *mapping->file;
    if (!file.module) file.module = profile_.modules.add(file.describe());
    frame.module = file.module;
    frame.address = mapping->to_module(address);
  }
  return id = profile_.frames.add(frame);
}

}  // namespace sonde
