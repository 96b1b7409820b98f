#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace sonde {

// A System V segment that we have attached.
class SharedSegment {
 public:
  // Only this user can attach it, and it goes when the last process has let go of it.
  static SharedSegment create(size_t size_bytes);
  // For reading. Nothing unless it has exactly that size.
  static std::optional<SharedSegment> attach(int id, size_t size_bytes);

  SharedSegment(SharedSegment&& other) noexcept
      : id_(other.id_),
        address_(std::exchange(other.address_, nullptr)),
        mapped_bytes_(other.mapped_bytes_) {}
  SharedSegment& operator=(SharedSegment&& other) noexcept {
    std::swap(id_, other.id_);
    std::swap(address_, other.address_);
    std::swap(mapped_bytes_, other.mapped_bytes_);
    return *this;
  }
  ~SharedSegment();

  int id() const { return id_; }
  void* address() const { return address_; }
  // Its owner and its mode, as for a file. Its creator keeps the rights of the owner.
  void permit(uint32_t uid, uint16_t mode) const;
  // At first all of it is mapped. This maps less or more, and may change the address. False, with
  // nothing changed, without address space.
  bool map_only_first(size_t size_bytes);

 private:
  SharedSegment(int id, int flags, size_t size_bytes);

  int id_;
  void* address_;
  size_t mapped_bytes_;
};

// For a lock in shared memory, by which others can tell whether the calling thread is still there.
void hold_until_thread_ends(pthread_mutex_t& lock);

}  // namespace sonde
