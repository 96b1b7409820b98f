#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace sonde {

// A System V segment that we have attached.
class SharedSegment {
 public:
  // Only this user can attach it, and it goes when the last process has let go of it.
  static SharedSegment create(size_t size_bytes);
  // For reading. Nothing unless it has exactly that size.
  static std::optional<SharedSegment> attach(int id, size_t size_bytes);

  int id() const { return id_; }
  void* address() const { return address_.get(); }
  // Its owner and its mode, as for a file. Its creator keeps the rights of the owner.
  void permit(uint32_t uid, uint16_t mode) const;
  // At first all of it is mapped. This maps less or more, and may change the address. False, with
  // nothing changed, without address space.
  bool map_only_first(size_t size_bytes);

 private:
  SharedSegment(int id, int flags, size_t size_bytes);

  int id_;
  std::unique_ptr<void, int (*)(const void*)> address_;
  size_t mapped_bytes_;
};

// Takes a struct from the front of what an agent wrote. Fields that are cut off are zero.
template <class Fields>
Fields take_fields(std::string_view& content) {
  Fields fields{};
  content.remove_prefix(content.copy(reinterpret_cast<char*>(&fields), sizeof fields));
  return fields;
}

// For a lock in shared memory, by which others can tell whether the calling thread is still there.
void hold_until_thread_ends(pthread_mutex_t& lock);

}  // namespace sonde
