#pragma once

#include <optional>

#include "base/hash_map.h"
#include "base/thread_states.h"
#include "base/time_budget.h"
#include "os/sockets.h"

namespace sonde {

using TargetsByInode = HashMap<uint64_t, WaitTarget>;

// `protocol` is "tcp" or "udp". A client's port is left out, so that all its connections are one.
void name_internet_sockets(std::string_view protocol, const std::vector<InternetSocket>& sockets,
                           TargetsByInode& targets);

// Says what the descriptors of other processes lead to.
class DescriptorNames {
 public:
  // `link` is what /proc/TID/fd/FD said. None if it leads nowhere that has a name, or if the
  // kernel's tables of sockets, which can be long, were read too often.
  std::optional<WaitTarget> name(int32_t tid, int fd, const std::string& link);

 private:
  void look_up_socket(int32_t tid, int fd, uint64_t inode);

  TargetsByInode sockets_;
  TimeBudget budget_{0.5, 50 * kNsPerMs};
};

}  // namespace sonde
