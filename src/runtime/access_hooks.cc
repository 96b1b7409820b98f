#include "runtime/access_hooks.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

// With -fsanitize=thread, compilers call a function before each load and store. `sonde cc` adds
// this file, in place of ThreadSanitizer, to every object that it compiles, so that any linker
// command works. All is inline, of which the linker keeps one copy for each binary.

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define SONDE_RUNTIME extern "C" [[gnu::used]] inline

namespace sonde {

inline void ignore_access(const void* /*address*/, size_t /*size*/) {}
inline AccessHooks access_hooks{ignore_access, ignore_access};

template <class T>
void note_update(const volatile T* address, bool is_written = true) {
  access_hooks.read(const_cast<const T*>(address), sizeof(T));
  if (is_written) access_hooks.write(const_cast<const T*>(address), sizeof(T));
}

// One instruction, so that no program needs libatomic on our account.
template <class T>
T compare_and_swap(volatile T* address, T expected, T desired) {
  return __sync_val_compare_and_swap(address, expected, desired);
}

template <class T, class Change>
T fetch_and_change(volatile T* address, Change change) {
  note_update(address);
  for (T old = *address;;) {
    const T seen = compare_and_swap<T>(address, old, change(old));
    if (seen == old) return old;
    old = seen;
  }
}

template <class T>
T load_atomically(const volatile T* address) {
  note_update(address, false);
  if constexpr (sizeof(T) == 16) {
    return compare_and_swap<T>(const_cast<volatile T*>(address), 0, 0);
  } else {
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);
  }
}

template <class T>
void store_atomically(volatile T* address, T value) {
  access_hooks.write(const_cast<const T*>(address), sizeof(T));
  for (T old = *address, seen; (seen = compare_and_swap(address, old, value)) != old;) old = seen;
}

template <class T>
T exchange_if_equal(volatile T* address, T expected, T desired) {
  const T seen = compare_and_swap(address, expected, desired);
  note_update(address, seen == expected);
  return seen;
}

template <class T>
int exchange_or_update(volatile T* address, T* expected, T desired) {
  const T seen = exchange_if_equal(address, *expected, desired);
  if (seen == *expected) return 1;
  *expected = seen;
  return 0;
}

}  // namespace sonde

using sonde::access_hooks;

SONDE_RUNTIME void __tsan_init() {
  static bool has_run = false;
  if (has_run) return;
  has_run = true;
  // A failed dlsym would leave an error behind for a program that runs alone.
  if (!std::getenv("SONDE_HEAP_CHANNEL")) return;
  void* connect = dlsym(RTLD_DEFAULT, sonde::kConnectFunctionName);
  if (connect) reinterpret_cast<void (*)(sonde::AccessHooks*)>(connect)(&access_hooks);
}

#define SONDE_ACCESSES(kind, size)                                                        \
  SONDE_RUNTIME void __tsan_##kind##read##size(void* at) { access_hooks.read(at, size); } \
  SONDE_RUNTIME void __tsan_##kind##write##size(void* at) { access_hooks.write(at, size); }
#define SONDE_ACCESSES_OF_SIZE(size) SONDE_ACCESSES(, size) SONDE_ACCESSES(unaligned_, size)

SONDE_ACCESSES(, 1)
SONDE_ACCESSES_OF_SIZE(2)
SONDE_ACCESSES_OF_SIZE(4)
SONDE_ACCESSES_OF_SIZE(8)
SONDE_ACCESSES_OF_SIZE(16)

SONDE_RUNTIME void __tsan_read_range(void* at, size_t size) { access_hooks.read(at, size); }
SONDE_RUNTIME void __tsan_write_range(void* at, size_t size) { access_hooks.write(at, size); }
SONDE_RUNTIME void __tsan_vptr_read(void** at) { access_hooks.read(at, sizeof *at); }
SONDE_RUNTIME void __tsan_vptr_update(void** at, void* /*value*/) {
  access_hooks.write(at, sizeof *at);
}

// The agent counts these, as it does for all code.
SONDE_RUNTIME void* __tsan_memcpy(void* to, const void* from, size_t size) {
  return std::memcpy(to, from, size);
}
SONDE_RUNTIME void* __tsan_memmove(void* to, const void* from, size_t size) {
  return std::memmove(to, from, size);
}
SONDE_RUNTIME void* __tsan_memset(void* to, int byte, size_t size) {
  return std::memset(to, byte, size);
}

// The hook of an atomic operation must also perform it. Each gets the strongest memory order.
#define SONDE_ATOMIC_CHANGE(bits, T, name, result)                                               \
  SONDE_RUNTIME T __tsan_atomic##bits##_##name(volatile T* at, T value, int) {                   \
    return sonde::fetch_and_change(at, [value]([[maybe_unused]] T old) -> T { return result; }); \
  }
#define SONDE_ATOMIC_EXCHANGE(bits, T, name)                                                       \
  SONDE_RUNTIME int __tsan_atomic##bits##_##name(volatile T* at, T* expected, T value, int, int) { \
    return sonde::exchange_or_update(at, expected, value);                                         \
  }
#define SONDE_ATOMICS(bits, T)                                                                    \
  SONDE_RUNTIME T __tsan_atomic##bits##_load(const volatile T* at, int) {                         \
    return sonde::load_atomically(at);                                                            \
  }                                                                                               \
  SONDE_RUNTIME void __tsan_atomic##bits##_store(volatile T* at, T value, int) {                  \
    sonde::store_atomically(at, value);                                                           \
  }                                                                                               \
  SONDE_RUNTIME T __tsan_atomic##bits##_compare_exchange_val(volatile T* at, T expected, T value, \
                                                             int, int) {                          \
    return sonde::exchange_if_equal(at, expected, value);                                         \
  }                                                                                               \
  SONDE_ATOMIC_EXCHANGE(bits, T, compare_exchange_strong)                                         \
  SONDE_ATOMIC_EXCHANGE(bits, T, compare_exchange_weak)                                           \
  SONDE_ATOMIC_CHANGE(bits, T, exchange, value)                                                   \
  SONDE_ATOMIC_CHANGE(bits, T, fetch_add, old + value)                                            \
  SONDE_ATOMIC_CHANGE(bits, T, fetch_sub, old - value)                                            \
  SONDE_ATOMIC_CHANGE(bits, T, fetch_and, (old & value))                                          \
  SONDE_ATOMIC_CHANGE(bits, T, fetch_or, old | value)                                             \
  SONDE_ATOMIC_CHANGE(bits, T, fetch_xor, old ^ value)                                            \
  SONDE_ATOMIC_CHANGE(bits, T, fetch_nand, ~(old & value))

SONDE_ATOMICS(8, uint8_t)
SONDE_ATOMICS(16, uint16_t)
SONDE_ATOMICS(32, uint32_t)
SONDE_ATOMICS(64, uint64_t)
SONDE_ATOMICS(128, __uint128_t)

SONDE_RUNTIME void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
SONDE_RUNTIME void __tsan_atomic_signal_fence(int) {}

// Code that believes that it runs under ThreadSanitizer tells it of its locks, with any arguments.
#define SONDE_IGNORED(name) \
  SONDE_RUNTIME long name() { return 0; }

SONDE_IGNORED(__tsan_func_entry)
SONDE_IGNORED(__tsan_func_exit)
SONDE_IGNORED(__tsan_ignore_thread_begin)
SONDE_IGNORED(__tsan_ignore_thread_end)
SONDE_IGNORED(__tsan_acquire)
SONDE_IGNORED(__tsan_release)
SONDE_IGNORED(__tsan_mutex_create)
SONDE_IGNORED(__tsan_mutex_destroy)
SONDE_IGNORED(__tsan_mutex_pre_lock)
SONDE_IGNORED(__tsan_mutex_post_lock)
SONDE_IGNORED(__tsan_mutex_pre_unlock)
SONDE_IGNORED(__tsan_mutex_post_unlock)
SONDE_IGNORED(__tsan_mutex_pre_signal)
SONDE_IGNORED(__tsan_mutex_post_signal)
SONDE_IGNORED(__tsan_mutex_pre_divert)
SONDE_IGNORED(__tsan_mutex_post_divert)
SONDE_IGNORED(__tsan_get_current_fiber)
SONDE_IGNORED(__tsan_create_fiber)
SONDE_IGNORED(__tsan_destroy_fiber)
SONDE_IGNORED(__tsan_switch_to_fiber)
SONDE_IGNORED(AnnotateHappensBefore)
SONDE_IGNORED(AnnotateHappensAfter)
SONDE_IGNORED(AnnotateBenignRaceSized)
SONDE_IGNORED(AnnotateIgnoreReadsBegin)
SONDE_IGNORED(AnnotateIgnoreReadsEnd)
SONDE_IGNORED(AnnotateIgnoreWritesBegin)
SONDE_IGNORED(AnnotateIgnoreWritesEnd)
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
