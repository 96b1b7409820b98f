#pragma once

#include <string>
#include <vector>

#include "base/address.h"
#include "object/object_file.h"

// Files as a running process sees them. It may live in another mount namespace, and the file may
// have been deleted or replaced since it was mapped.

namespace sonde {

// "/proc/PID", or the directory of another thread if the main one has ended.
std::string proc_directory(int32_t pid);

// The kernel appends " (deleted)" to unlinked files.
std::string_view without_deleted_suffix(std::string_view mapped_path);

// Both lead to a file even if it is deleted or hidden. The first needs privilege; the second is
// empty unless the process has the file open.
std::string path_through_mapping(int32_t pid, Range<RuntimeAddress> range);
std::string path_through_descriptor(int32_t pid, std::string_view path);

// The paths that may lead to a file that `pid` has mapped at `range`, most certain first.
std::vector<std::string> paths_through_process(int32_t pid, Range<RuntimeAddress> range,
                                               const std::string& path);

// A `generation` of 0 is unknown. File systems reuse the inode of a deleted file at once, and
// tell the two apart by it.
bool has_inode(int fd, uint64_t inode, uint64_t generation);

// The vDSO of the running kernel, which is the same in every 64-bit process. May be null.
SharedObject read_own_vdso();

}  // namespace sonde
