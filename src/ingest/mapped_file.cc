#include "ingest/mapped_file.h"

#include "base/special_paths.h"
#include "base/text.h"
#include "object/debug_id.h"
#include "object/process_files.h"

namespace sonde {
namespace {

std::string path_of_file(std::string_view mapped_path) {
  // perf appends the name of the symbol that the mapping starts at.
  return std::string(mapped_path.starts_with(kKernelPath) ? kKernelPath
                                                          : without_deleted_suffix(mapped_path));
}

// The headers and the build id lie there.
size_t hash_of_start(const ObjectFile& file) {
  return std::hash<std::string_view>()(as_text(file.bytes()).substr(0, 4 * kKiB));
}

}  // namespace

MappedFile::MappedFile(const MappingEvent& mapping, int32_t pid, const SourceInfo& source,
                       const FileFinder& finder)
    : finder_(finder),
      wanted_{.path = path_of_file(mapping.path),
              .build_id = std::string(mapping.build_id),
              .inode = source.where == RecordedWhere::kElsewhere ? 0 : mapping.inode,
              .inode_generation = mapping.inode_generation,
              .is_from_this_machine = source.where == RecordedWhere::kLive ||
                                      source.where == RecordedWhere::kThisMachine,
              .range = mapping.range},
      in_kernel_(mapping.in_kernel) {
  if (source.where == RecordedWhere::kLive) wanted_.live_pid = pid;
  const auto build_id = source.build_ids.find(wanted_.path);
  if (wanted_.build_id.empty() && build_id != source.build_ids.end()) {
    wanted_.build_id = build_id->second;
  }
  const auto symbols = source.symbols.find(wanted_.path);
  if (symbols != source.symbols.end()) embedded_symbols_ = &symbols->second;
}

const SharedObject& MappedFile::binary() {
  if (std::exchange(has_tried_, true) || in_kernel_) return found_.file;
  // A live recording cannot wait for a server. Otherwise even a debug file helps: with lld and
  // mold, offsets are not addresses.
  found_ = finder_.find_binary(
      wanted_, wanted_.live_pid ? SearchScope::kThisMachine : SearchScope::kDebugFiles);
  if (const SharedObject& file = found_.file) {
    wanted_.build_id = file->build_id();
    hash_of_start_ = hash_of_start(*file);
    cfi_ = file->open_cfi([this] { return finder_.find_debug_file(wanted_, found_.file); });
  }
  return found_.file;
}

void MappedFile::seen_again(const MappingEvent& mapping, int32_t pid) {
  // Frames that were counted from the start of the file must not mix with better ones.
  if (found_.file || module) return;
  has_tried_ = false;
  if (wanted_.live_pid) wanted_.live_pid = pid;
  wanted_.range = mapping.range;
}

bool MappedFile::inode_has_new_content() const {
  if (!found_.file || wanted_.inode == 0) return false;
  const UniqueFd fd = open_regular_file(wanted_.path);
  return fd && has_inode(fd.get(), wanted_.inode, wanted_.inode_generation) &&
         !found_.file->reopen();
}

bool MappedFile::content_was_lost() const {
  return found_.file && hash_of_start(*found_.file) != hash_of_start_;
}

Module MappedFile::describe() {
  const SharedObject& file = binary();
  return {.name = wanted_.path == kKernelPath ? "[kernel]" : std::string(base_name(wanted_.path)),
          .path = wanted_.path,
          .build_id = wanted_.build_id,
          .debug_id = file ? file->debug_id() : debug_id_from_build_id(wanted_.build_id),
          .kind = in_kernel_ ? ModuleKind::kKernel : ModuleKind::kUser,
          .problem = file ? "" : found_.problem};
}

}  // namespace sonde
