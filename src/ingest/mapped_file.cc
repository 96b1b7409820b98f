#include "ingest/mapped_file.h"

#include "base/build_id.h"
#include "base/error.h"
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
size_t hash_of_start(const ElfFile& file) {
  return std::hash<std::string_view>()(as_text(file.bytes()).substr(0, 4 * kKiB));
}

}  // namespace

MappedFile::MappedFile(const MappingEvent& mapping, int32_t pid, const SourceInfo& source,
                       const FileFinder& finder)
    : where_(source.where),
      finder_(finder),
      wanted_{path_of_file(mapping.path), std::string(mapping.build_id)},
      inode_(mapping.inode),
      inode_generation_(mapping.inode_generation),
      in_kernel_(mapping.in_kernel),
      pid_(pid),
      range_(mapping.range) {
  const auto build_id = source.build_ids.find(wanted_.path);
  if (wanted_.build_id.empty() && build_id != source.build_ids.end()) {
    wanted_.build_id = build_id->second;
  }
  const auto symbols = source.symbols.find(wanted_.path);
  if (symbols != source.symbols.end()) embedded_symbols_ = &symbols->second;
}

const SharedElf& MappedFile::elf() {
  if (!std::exchange(has_tried_, true) && !in_kernel_) {
    elf_ = open();
    if (elf_) {
      wanted_.build_id = elf_->build_id();
      hash_of_start_ = hash_of_start(*elf_);
      cfi_.emplace(elf_, [this] { return finder_.find_debug_file(wanted_, elf_.get()); });
    }
  }
  return elf_;
}

void MappedFile::seen_again(const MappingEvent& mapping, int32_t pid) {
  // Frames that were counted from the start of the file must not mix with better ones.
  if (elf_ || module) return;
  has_tried_ = false;
  pid_ = pid;
  range_ = mapping.range;
}

bool MappedFile::inode_has_new_content() const {
  if (!elf_ || inode_ == 0) return false;
  const UniqueFd fd = open_regular_file(wanted_.path);
  return fd && has_inode(fd.get(), inode_, inode_generation_) && !elf_->reopen();
}

bool MappedFile::content_was_lost() const { return elf_ && hash_of_start(*elf_) != hash_of_start_; }

SharedElf MappedFile::open() {
  const bool is_from_here = where_ == RecordedWhere::kLive || where_ == RecordedWhere::kThisMachine;
  problem_ = "the file was not found";
  if (wanted_.path == "[vdso]") {
    const bool is_64_bit = range_.begin.value > UINT32_MAX;
    SharedElf own = is_64_bit ? read_own_vdso() : nullptr;
    const bool has_id = !wanted_.build_id.empty();
    if (own && (has_id ? same_build_id(own->build_id(), wanted_.build_id) : is_from_here)) {
      return own;
    }
  } else if (wanted_.build_id.empty() && !is_from_here &&
             (where_ == RecordedWhere::kElsewhere || inode_ == 0)) {
    problem_ = "it was recorded on another machine, without a build id";
  } else {
    const std::vector<std::string> candidates =
        where_ == RecordedWhere::kLive ? paths_through_process(pid_, range_, wanted_.path)
                                       : std::vector{wanted_.path};
    for (const std::string& candidate : candidates) {
      if (SharedElf file = open_if_it_matches(candidate, candidate.ends_with(wanted_.path))) {
        return file;
      }
    }
  }
  if (wanted_.build_id.empty()) return nullptr;
  SharedElf found = finder_.find_binary(wanted_);
  if (found || where_ == RecordedWhere::kLive) return found;
  // With lld and mold, offsets are not addresses. A debug file can still tell the addresses.
  found = finder_.download_binary(wanted_.build_id);
  if (!found) found = finder_.find_debug_file(wanted_, nullptr);
  return found ? found : finder_.download_debug_file(wanted_.build_id);
}

SharedElf MappedFile::open_if_it_matches(const std::string& candidate, bool is_named_by_recording) {
  const UniqueFd fd = open_regular_file(candidate);
  if (!fd) {
    if (candidate == wanted_.path && errno == EACCES) problem_ = "the file may not be read";
    return nullptr;
  }
  const bool has_id = !wanted_.build_id.empty();
  const bool is_same_inode =
      inode_ != 0 ? has_inode(fd.get(), inode_, inode_generation_) : is_named_by_recording;
  try {
    SharedElf file = has_id || is_same_inode ? ElfFile::read(fd.get(), wanted_.path) : nullptr;
    if (file && (!has_id || same_build_id(file->build_id(), wanted_.build_id))) return file;
    if (is_named_by_recording) problem_ = "the file at its path is a different build";
  } catch (const Error& error) {
    if (is_named_by_recording) problem_ = fmt::format("the file is corrupt: {}", error.what());
  }
  return nullptr;
}

Module MappedFile::describe() {
  const SharedElf& file = elf();
  return {.name = wanted_.path == kKernelPath ? "[kernel]" : std::string(base_name(wanted_.path)),
          .path = wanted_.path,
          .build_id = wanted_.build_id,
          .debug_id = file ? debug_id_of(*file) : debug_id_from_build_id(wanted_.build_id),
          .kind = in_kernel_ ? ModuleKind::kKernel : ModuleKind::kUser,
          .problem = file ? "" : problem_};
}

}  // namespace sonde
