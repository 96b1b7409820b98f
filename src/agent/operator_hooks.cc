#include <dlfcn.h>

#include <cstdlib>

#include "agent/allocation.h"
#include "agent/exported_symbols.h"
#include "agent/loaded_object.h"

// new and delete are hooked because jemalloc and its like serve them without calling malloc.
// Usually we do what they and the C++ library do: take a block from the allocator. But if the
// program replaces any of them, the others may be meant to call that one. Then those of the C++
// library are passed on, and are counted when they come to malloc.

namespace sonde::agent {
namespace {

struct alignas(32) Operator {
  const char* name;
  void* next;  // null in a C program, which may yet load a library in C++
  bool is_passed_on = false;
};

bool is_in_object_of(const void* address, uint64_t inside) {
  const auto object = LoadedObject::holding(inside);
  return object && object->extent().contains(address_of(address));
}

bool is_allocators_own(const void* address) {
  return is_in_object_of(address, reinterpret_cast<uint64_t>(next_malloc.address));
}

bool is_plain_operator(const void* address) {
  const auto object = LoadedObject::holding(address_of(address));
  if (!object) return false;
  const std::string_view name = object->name;
  return is_in_object_of(address, address_of(&process)) || is_allocators_own(address) ||
         name.find("libstdc++.so") != std::string_view::npos ||
         name.find("libc++abi.so") != std::string_view::npos ||
         name.find("libc++.so") != std::string_view::npos;
}

// After a failed allocation: the C++ library's operator, which calls the new-handler and throws.
void* operator_for_failure(const Operator& hooked) {
  if (hooked.next) return hooked.next;
  for (const char* library : {"libstdc++.so.6", "libc++.so.1"}) {
    if (void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD)) return dlsym(handle, hooked.name);
  }
  std::abort();
}

void* allocate_aligned(size_t size, size_t alignment) {
  if (alignment == 0) return next_malloc(size == 0 ? 1 : size);
  void* block = nullptr;
  next_posix_memalign(&block, std::max(alignment, sizeof(void*)), size == 0 ? 1 : size);
  return block;
}

template <class... Rest>
[[gnu::noinline]] void* counted_new(const Operator& hooked, size_t alignment, size_t size,
                                    Rest... rest) {
  if (!hooked.is_passed_on) [[likely]] {
    void* block = allocate_and_report(size, [&] { return allocate_aligned(size, alignment); });
    if (block) return block;
  }
  return reinterpret_cast<void* (*)(size_t, Rest...)>(operator_for_failure(hooked))(size, rest...);
}

// It jumps to `counted_new`, which so has the program as its caller.
template <class... Rest>
[[gnu::always_inline]] inline void* serve_new(const Operator& hooked, size_t alignment, size_t size,
                                              Rest... rest) {
  if (alignment == 0 && !hooked.is_passed_on && skips_allocation(size)) {
    if (void* block = next_malloc.address(size)) return block;
  }
  return counted_new(hooked, alignment, size, rest...);
}

template <class... Rest>
[[gnu::always_inline]] inline void serve_delete(const Operator& hooked, void* block, Rest... rest) {
  if (!hooked.is_passed_on) [[likely]] {
    return serve_free(block);
  }
  reinterpret_cast<void (*)(void*, Rest...)>(hooked.next)(block, rest...);
}

using NoThrow = const void*;

}  // namespace

#define SONDE_OPERATOR(result, symbol, ...)                                                \
  [[gnu::section("sonde_operators"), gnu::used]] constinit Operator real##symbol{#symbol,  \
                                                                                 nullptr}; \
  SONDE_EXPORT(result, symbol, __VA_ARGS__)

// Each comes for one object and for an array.
#define SONDE_NEW(suffix, parameters, ...)                      \
  SONDE_OPERATOR(void*, _Znwm##suffix, SONDE_LIST parameters) { \
    return serve_new(real_Znwm##suffix, __VA_ARGS__);           \
  }                                                             \
  SONDE_OPERATOR(void*, _Znam##suffix, SONDE_LIST parameters) { \
    return serve_new(real_Znam##suffix, __VA_ARGS__);           \
  }
#define SONDE_DELETE(suffix, parameters, ...)                   \
  SONDE_OPERATOR(void, _ZdlPv##suffix, SONDE_LIST parameters) { \
    serve_delete(real_ZdlPv##suffix, __VA_ARGS__);              \
  }                                                             \
  SONDE_OPERATOR(void, _ZdaPv##suffix, SONDE_LIST parameters) { \
    serve_delete(real_ZdaPv##suffix, __VA_ARGS__);              \
  }
#define SONDE_LIST(...) __VA_ARGS__

// NOLINTBEGIN(readability-identifier-naming): the names are made of mangled ones
SONDE_NEW(, (size_t size), 0, size)
SONDE_NEW(RKSt9nothrow_t, (size_t size, NoThrow tag), 0, size, tag)
SONDE_NEW(St11align_val_t, (size_t size, size_t align), align, size, align)
SONDE_NEW(St11align_val_tRKSt9nothrow_t, (size_t size, size_t align, NoThrow tag), align, size,
          align, tag)

SONDE_DELETE(, (void* block), block)
SONDE_DELETE(m, (void* block, size_t size), block, size)
SONDE_DELETE(RKSt9nothrow_t, (void* block, NoThrow tag), block, tag)
SONDE_DELETE(St11align_val_t, (void* block, size_t align), block, align)
SONDE_DELETE(mSt11align_val_t, (void* block, size_t size, size_t align), block, size, align)
SONDE_DELETE(St11align_val_tRKSt9nothrow_t, (void* block, size_t align, NoThrow tag), block, align,
             tag)
// NOLINTEND(readability-identifier-naming)

// The linker defines these.
extern "C" char __start_sonde_operators[], __stop_sonde_operators[];

namespace {

std::span<Operator> hooked_operators() {
  return {reinterpret_cast<Operator*>(__start_sonde_operators),
          reinterpret_cast<Operator*>(__stop_sonde_operators)};
}

}  // namespace

void route_allocators_own_operators(void* (*add_route)(const char* name)) {
  for (Operator& hooked : hooked_operators()) {
    const void* first = find_first_definition(*process.loader, hooked.name);
    if (first && is_allocators_own(first)) hooked.next = add_route(hooked.name);
  }
}

void choose_operator_route() {
  const std::span operators = hooked_operators();
  if (!find_after_us(*process.loader, real_Znwm.name)) return;
  bool any_is_replaced = false;
  for (Operator& hooked : operators) {
    hooked.next = dlsym(RTLD_NEXT, hooked.name);
    any_is_replaced |= !is_plain_operator(dlsym(RTLD_DEFAULT, hooked.name)) ||
                       (hooked.next && !is_plain_operator(hooked.next));
  }
  for (Operator& hooked : operators) {
    hooked.is_passed_on = any_is_replaced && hooked.next && !is_allocators_own(hooked.next);
  }
}

}  // namespace sonde::agent
