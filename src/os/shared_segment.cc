#include "os/shared_segment.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "base/error.h"

namespace sonde {

SharedSegment::SharedSegment(int id, int flags, size_t size_bytes)
    : id_(id), address_(nullptr, shmdt), mapped_bytes_(size_bytes) {
  void* address = shmat(id, nullptr, flags);
  if (reinterpret_cast<intptr_t>(address) != -1) address_.reset(address);
}

SharedSegment SharedSegment::create(size_t size_bytes) {
  const int id = shmget(IPC_PRIVATE, size_bytes, SHM_NORESERVE | 0600);
  if (id < 0) {
    fail("cannot get {} KiB of System V shared memory: {}; see `ipcs -l`", size_bytes >> 10,
         errno_text());
  }
  SharedSegment segment(id, 0, size_bytes);
  const int error = errno;
  shmctl(id, IPC_RMID, nullptr);  // Linux lets others attach it even so
  if (!segment.address_) {
    fail("cannot map {} KiB of shared memory: {}; see `ulimit -v`", size_bytes >> 10,
         errno_text(error));
  }
  return segment;
}

void SharedSegment::permit(uint32_t uid, uint16_t mode) const {
  shmid_ds status{};
  shmctl(id_, IPC_STAT, &status);
  status.shm_perm.uid = uid;
  status.shm_perm.mode = mode;
  shmctl(id_, IPC_SET, &status);
}

void hold_until_thread_ends(pthread_mutex_t& lock) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&lock, &attributes);
  pthread_mutex_lock(&lock);
}

std::optional<SharedSegment> SharedSegment::attach(int id, size_t size_bytes) {
  SharedSegment segment(id, SHM_RDONLY, size_bytes);
  shmid_ds status{};
  if (!segment.address_ || shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != size_bytes) {
    return std::nullopt;
  }
  return segment;
}

bool SharedSegment::map_only_first(size_t size_bytes) {
  void* address = mremap(address_.get(), mapped_bytes_, size_bytes, MREMAP_MAYMOVE);
  if (address == MAP_FAILED) return false;
  std::ignore = address_.release();  // mremap has unmapped it, or kept it in place
  address_.reset(address);
  mapped_bytes_ = size_bytes;
  return true;
}

}  // namespace sonde
