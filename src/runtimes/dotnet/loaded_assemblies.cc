#include "runtimes/dotnet/loaded_assemblies.h"

#include <algorithm>

#include "object/process_files.h"

namespace sonde::dotnet {

void LoadedAssemblies::refresh() {
  if (!clock_.is_stale(mappings_read_ns_)) return;
  mappings_read_ns_ = clock_.now_ns();
  if (std::vector<MemoryMapping> fresh = read_mappings(pid_); !fresh.empty()) {
    mappings_ = std::move(fresh);
  }
}

LoadedAssemblies::Place LoadedAssemblies::find(uint64_t address) {
  const auto mapping = std::ranges::partition_point(
      mappings_, [&](const MemoryMapping& one) { return one.range.end.value <= address; });
  if (mapping == mappings_.end() || !mapping->range.contains({address})) return {};
  if (!without_deleted_suffix(mapping->path).ends_with(".dll")) {
    return {.is_code = mapping->executable};
  }
  const auto [entry, is_new] = by_path_and_inode_.try_emplace({mapping->path, mapping->inode});
  if (is_new) entry->second = open(*mapping);
  return {entry->second.get(), mapping->file_offset.value + (address - mapping->range.begin.value),
          mapping->executable};
}

std::unique_ptr<Assembly> LoadedAssemblies::open(const MemoryMapping& mapping) const {
  const std::string path(without_deleted_suffix(mapping.path));
  for (const std::string& way : paths_through_process(pid_, mapping.range, path)) {
    const UniqueFd file = open_regular_file(way);
    if (!file || !has_inode(file.get(), mapping.inode, 0)) continue;
    const UniqueFd pdb = open_regular_file(proc_directory(pid_) + "/root" +
                                           path.substr(0, path.rfind('.')) + ".pdb");
    return std::make_unique<Assembly>(Blob::from_file(file.get()),
                                      pdb ? Blob::from_file(pdb.get()) : Blob());
  }
  return nullptr;
}

}  // namespace sonde::dotnet
