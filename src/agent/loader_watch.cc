#include "agent/loader_watch.h"

#include "agent/client_requests.h"
#include "agent/libc_symbols.h"
#include "agent/loaded_object.h"
#include "agent/recorder_pool.h"

namespace sonde::agent {
namespace {

// The loader holds a lock during `visit`, which guards the static variables of this file too.
template <class Visit>
void for_each_object(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* context) {
        const LoadedObject object{
            info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
        return (*static_cast<Visit*>(context))(object, *info) ? 0 : 1;
      },
      &visit);
}

// The first is the program's, and dlmopen adds the others.
template <class Visit>
void for_each_namespace(Visit visit) {
  const auto* name_space = reinterpret_cast<const r_debug_extended*>(process.loader);
  for (size_t index = 0; name_space; ++index) {
    visit(name_space->base, index);
    name_space = process.loader->r_version >= 2 ? name_space->r_next : nullptr;
  }
}

void look_for_new_libc() {
  for_each_namespace([](const r_debug& name_space, size_t index) {
    if (name_space.r_state == r_debug::RT_ADD && !redirect_libc_symbols(name_space, index)) {
      report_text(Message::kUnreached, static_cast<uint64_t>(Unreached::kPlugIns));
    }
  });
}

PathBuffer path_buffer;

void list_object(const LoadedObject& object) {
  const uint64_t start = object.extent().begin;
  if (start == process.own_code.begin || start == process.loader_code.begin) return;
  if (const std::string_view path = object.path(path_buffer); path.starts_with('/')) {
    report_text(Message::kLoaded, false, path);
  }
}

// New objects are at the end of the list.
void look_at_last_objects(uint64_t wanted_count) {
  uint64_t left = 0;
  for_each_object([&](const LoadedObject&, const dl_phdr_info&) { return ++left != 0; });
  for_each_object([&](const LoadedObject& object, const dl_phdr_info&) {
    if (left-- > wanted_count) return true;
    if (process.channel->mode != HeapMode::kCopy) patch_client_requests(object, path_buffer);
    if (process.counts_accesses) list_object(object);
    return true;
  });
}

}  // namespace

void look_at_new_objects() {
  static uint64_t loads_seen = 0;
  for_each_object([](const LoadedObject&, const dl_phdr_info& counts) {
    const uint64_t new_count = counts.dlpi_adds - std::exchange(loads_seen, counts.dlpi_adds);
    if (new_count == 0) return false;
    look_for_new_libc();
    look_at_last_objects(new_count);
    return false;
  });
}

void list_all_objects() {
  for_each_object([](const LoadedObject& object, const dl_phdr_info&) {
    list_object(object);
    return true;
  });
}

// The loader also allocates for thread-local variables, and that must not wait for its lock.
void on_call_from_loader() {
  if (!process.is_recording) return;
  for_each_namespace([](const r_debug& name_space, size_t /*index*/) {
    if (name_space.r_state == r_debug::RT_ADD) {
      process.is_attached ? process.has_unrouted_objects.store(true) : look_at_new_objects();
    }
    if (name_space.r_state == r_debug::RT_DELETE) forget_all_code();
  });
}

}  // namespace sonde::agent
