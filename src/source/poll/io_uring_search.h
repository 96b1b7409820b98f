#pragma once

#include <future>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/hash_map.h"
#include "os/procfs.h"

namespace sonde {

// A tick in the kernel would make io_uring_enter return early, so a process gets those only once we
// know that it cannot use io_uring unseen by the agent's hooks. Each file is searched once.
class IoUringSearch {
 public:
  // Nothing while some of the files have yet to be searched.
  std::optional<bool> may_be_used_by(int32_t pid, const std::vector<MemoryMapping>& mappings);

 private:
  using Part = std::tuple<std::string, uint64_t, uint64_t>;  // a path, an inode and an offset
  using Findings = HashMap<Part, bool>;

  Findings findings_;
  std::future<Findings> search_;  // files may have to come from the disk
};

}  // namespace sonde
