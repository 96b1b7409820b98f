#include "agent/routing.h"

#include <linux/futex.h>

#include "agent/allocation.h"
#include "agent/exported_symbols.h"
#include "agent/import_slots.h"
#include "agent/loaded_object.h"

namespace sonde::agent {
namespace {

// libc's other functions that allocate call these through slots of their own.
constexpr std::array kAllocatorFunctions = {"malloc",   "calloc",         "realloc",
                                            "free",     "posix_memalign", "aligned_alloc",
                                            "memalign", "valloc",         "pvalloc"};

struct Route {
  const char* name;
  uint64_t hook;
  uint64_t next;
  bool has_one_definition;
};

std::array<Route, 32> route_table;
size_t route_count = 0;
bool leads_to_hooks = false;  // guarded by the loader's lock

std::span<Route> routes() { return std::span(route_table).first(route_count); }

struct LocalMemory {
  template <class T>
  static T read(uint64_t address) {
    return *pointer_to<const T>(address);
  }
};

void* add_route(const char* name) {
  void* next = find_first_definition(*process.loader, name);
  void* hook = ExportedSymbols(own_object(*process.loader)).address_of_default(name);
  route_table[route_count++] = {name, address_of(hook), address_of(next), false};
  return next;
}

// The child of a fork would find the loader's lock taken for good, so a fork waits for this.
std::atomic<bool> is_rerouting;

void hold_off_rerouting() {
  while (is_rerouting.exchange(true)) system_call(SYS_sched_yield);
}
void allow_rerouting() { is_rerouting = false; }

// No object is unloaded during `work`.
template <class Work>
void with_loaders_lock(Work work) {
  dl_iterate_phdr(
      [](dl_phdr_info* /*info*/, size_t /*size*/, void* context) {
        (*static_cast<Work*>(context))();
        return 1;
      },
      &work);
}

// The kernel changes no bit of the word, and fails where we would crash.
bool is_writable(uint64_t address) {
  uint32_t unwaited = 0;
  return system_call(SYS_futex, &unwaited, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                     FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

void replace_word(uint64_t address, uint64_t old_value, uint64_t new_value,
                  Range<uint64_t> relro = {}) {
  const uint64_t page = start_of_page(address);
  const bool is_protected = !is_writable(address);
  if (is_protected && (!relro.contains(address) || system_call(SYS_mprotect, page, page_bytes(),
                                                               PROT_READ | PROT_WRITE) != 0)) {
    return;
  }
  std::atomic_ref(*pointer_to<uint64_t>(address)).compare_exchange_strong(old_value, new_value);
  if (is_protected) system_call(SYS_mprotect, page, page_bytes(), PROT_READ);
}

// A slot that leads elsewhere, as to an allocator of its object's own, is left alone.
void reroute_word(uint64_t address, const Route& route, Range<uint64_t> relro = {}) {
  const uint64_t old_value = leads_to_hooks ? route.next : route.hook;
  if (old_value == 0 || word_at(address) != old_value) return;
  replace_word(address, old_value, leads_to_hooks ? route.hook : route.next, relro);
}

Range<uint64_t> relro_of(const LoadedObject& object) {
  const auto segment =
      std::ranges::find(object.segments, uint32_t{PT_GNU_RELRO}, &Elf64_Phdr::p_type);
  return segment == object.segments.end() ? Range<uint64_t>() : object.range_of(*segment);
}

// True of all that come before the loader in its list, which most such objects do.
bool was_loaded_at_start(const link_map& map) {
  const link_map* later = &map;
  while (later && later->l_addr != process.loader_code.begin) later = later->l_next;
  return later != nullptr;
}

void reroute_object(const link_map& map, const LoadedObject& object) {
  const Range<uint64_t> relro = relro_of(object);
  const Range<uint64_t> extent = object.extent();
  LocalMemory memory;
  const auto for_each_routed_slot = [&](auto visit) {
    ImportSlots(memory, map.l_addr, address_of(map.l_ld)).for_each([&](const auto& slot) {
      for (const Route& route : routes()) {
        if (are_equal_names(route.name, pointer_to<const char>(slot.name_address))) {
          visit(slot, route);
        }
      }
    });
  };
  // A slot that was never called can be bound for the loader only if we know what it would choose.
  bool binds_as_program = was_loaded_at_start(map);
  for_each_routed_slot([&](const auto& slot, const Route& route) {
    reroute_word(slot.address, route, relro);
    binds_as_program |= !route.has_one_definition && word_at(slot.address) == route.hook;
  });
  for_each_routed_slot([&](const auto& slot, const Route& route) {
    const uint64_t value = word_at(slot.address);
    if (leads_to_hooks && slot.may_be_lazy && value != slot.own_definition &&
        extent.contains(value) && (route.has_one_definition || binds_as_program)) {
      replace_word(slot.address, value, route.hook, relro);
    }
  });
  // The loader keeps pointers to the allocator that no relocation names.
  if (extent.begin != process.loader_code.begin) return;
  for (uint64_t at = relro.begin & -sizeof at; at + sizeof at <= relro.end; at += sizeof at) {
    for (const Route& route : routes()) reroute_word(at, route, relro);
  }
}

// An object is found only once the loader has relocated it.
std::optional<LoadedObject> relocated_object(const link_map& map) {
  return LoadedObject::holding(address_of(map.l_ld));
}

void reroute_all_objects() {
  const link_map& own = own_object(*process.loader);
  for (Route& route : routes()) {
    int count = 0;
    for (const link_map* map = process.loader->r_map; map; map = map->l_next) {
      count += map != &own && ExportedSymbols(*map).address_of_default(route.name);
    }
    route.has_one_definition = count == 1;
  }
  for (const link_map* map = process.loader->r_map; map; map = map->l_next) {
    if (const auto object = relocated_object(*map); object && map != &own) {
      reroute_object(*map, *object);
    }
  }
}

bool is_loading_objects() {
  for (const link_map* map = &own_object(*process.loader); map; map = map->l_next) {
    if (!relocated_object(*map)) return true;
  }
  return false;
}

void reroute(bool to_hooks, Mailbox& mailbox) {
  hold_off_rerouting();
  with_loaders_lock([&] {
    leads_to_hooks = to_hooks;
    reroute_all_objects();
    process.has_unrouted_objects = to_hooks && is_loading_objects();
  });
  allow_rerouting();
  for (uint64_t& target : mailbox.targets) {
    for (const Route& route : routes()) reroute_word(address_of(&target), route);
  }
}

}  // namespace

bool find_routes() {
  if (route_count != 0) return true;
  if (ExportedSymbols(*process.loader->r_map).address_of_default("malloc")) return false;
  for (Next<void()>& next : next_functions()) {
    for (const char* name : kAllocatorFunctions) {
      if (!are_equal_names(name, next.name)) continue;
      next.address = reinterpret_cast<void (*)()>(add_route(name));
    }
  }
  route_allocators_own_operators(add_route);
  pthread_atfork(hold_off_rerouting, allow_rerouting, allow_rerouting);
  return true;
}

void bypass_byte_hooks() {
  static constexpr std::array kBusiest = {"memcpy", "memmove", "memset", "memcmp", "bcmp",
                                          "memchr", "strlen",  "strcmp", "strncmp"};
  std::array<uint64_t, kBusiest.size()> nexts{};
  for (const Next<void()>& next : next_functions()) {
    for (size_t i = 0; i < kBusiest.size(); ++i) {
      if (are_equal_names(kBusiest[i], next.name) &&
          !find_first_definition(*process.loader, next.name)) {
        nexts[i] = reinterpret_cast<uint64_t>(next.address);
      }
    }
  }
  LocalMemory memory;
  for (const link_map* map = process.loader->r_map; map; map = map->l_next) {
    const std::optional<LoadedObject> object = relocated_object(*map);
    if (!object) continue;
    ImportSlots(memory, map->l_addr, address_of(map->l_ld)).for_each([&](const auto& slot) {
      // The other slots are the function's address, which must be the same everywhere.
      for (size_t i = 0; slot.may_be_lazy && i < kBusiest.size(); ++i) {
        if (nexts[i] != 0 &&
            are_equal_names(kBusiest[i], pointer_to<const char>(slot.name_address))) {
          replace_word(slot.address, word_at(slot.address), nexts[i], relro_of(*object));
        }
      }
    });
  }
}

void route_to_hooks(Mailbox& mailbox) { reroute(true, mailbox); }
void route_to_allocator(Mailbox& mailbox) { reroute(false, mailbox); }

void route_new_objects() {
  if (is_rerouting.exchange(true)) return;
  if (process.has_unrouted_objects.exchange(false) && process.is_recording) {
    with_loaders_lock([] {
      is_loading_objects() ? process.has_unrouted_objects.store(true) : reroute_all_objects();
    });
  }
  allow_rerouting();
}

}  // namespace sonde::agent
