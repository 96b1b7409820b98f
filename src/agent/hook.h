#pragma once

#include <type_traits>

#include "agent/kernel.h"
#include "base/arch.h"

namespace sonde::agent {

// Finds the functions that we stand in front of. Libraries may call a hook before our constructor.
void start_on_first_call();

// The definition that the program would have called without us.
template <class Signature>
struct alignas(16) Next {
  const char* name;
  Signature* address;

  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    if (!address) [[unlikely]] {
      start_on_first_call();
      // The program found our hook when it looked for a function that its libc lacks.
      if constexpr (std::is_same_v<decltype(address(arguments...)), int>) {
        if (!address) return -1;
      }
      // dlsym allocates while it finds the allocator.
      if constexpr (std::is_same_v<decltype(address(arguments...)), void*>) {
        if (!address) return static_cast<void*>(nullptr);
      }
    }
    return address(arguments...);
  }
};

// The linker defines these.
extern "C" [[gnu::visibility("hidden")]] Next<void()> __start_sonde_next[], __stop_sonde_next[];

// The definitions that all the hooks lead to.
inline std::span<Next<void()>> next_functions() { return {__start_sonde_next, __stop_sonde_next}; }

// The state of the function that called a hook, as it will be when the hook returns.
struct Caller {
  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
};

// Describes the caller of the function that this is inlined into.
[[gnu::always_inline]] inline Caller this_caller() {
  const auto* frame = static_cast<const uint64_t*>(__builtin_frame_address(0));
  return {frame[1] & code_address_mask(kHostArch), callers_stack_pointer(), frame[0]};
}

}  // namespace sonde::agent

// Defines the exported function `symbol`. It has another name in C++, where libc's headers declare
// some of these with overloads.
#define SONDE_EXPORT(result, symbol, ...)                                        \
  [[gnu::visibility("default")]] result hook_##symbol(__VA_ARGS__) asm(#symbol); \
  result hook_##symbol(__VA_ARGS__)

// Defines `next_SYMBOL`, in a section from which all are looked up at the start. Later, dlsym could
// wait for the loader's lock, and would wipe out an error that the program has yet to read.
#define SONDE_NEXT(result, symbol, ...)                                                         \
  [[gnu::section("sonde_next"), gnu::used]] constinit Next<result(__VA_ARGS__)> next_##symbol { \
#symbol, nullptr                                                                            \
  }

#define SONDE_HOOK(result, symbol, ...)    \
  SONDE_NEXT(result, symbol, __VA_ARGS__); \
  SONDE_EXPORT(result, symbol, __VA_ARGS__)
