#include "agent/sanitizer.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "agent/exported_symbols.h"
#include "agent/kernel.h"
#include "agent/processor_code.h"

namespace sonde::agent {
namespace {

std::optional<Sanitizer> sanitizer_in(const ExportedSymbols& symbols) {
  if (!symbols.has("malloc") || symbols.has("gnu_get_libc_version")) return std::nullopt;
  if (symbols.has("__asan_init")) return Sanitizer::kAddress;
  if (symbols.has("__msan_init")) return Sanitizer::kMemory;
  if (symbols.has("__tsan_init")) return Sanitizer::kThread;
  if (symbols.has("__lsan_init")) return Sanitizer::kLeak;
  // With gcc's -static-libasan and its like, only what stands in for libc is exported.
  if (symbols.has("pthread_join") && symbols.has("sigaction")) return Sanitizer::kUnnamed;
  return std::nullopt;
}

bool is_function(const Elf64_Sym& symbol) { return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC; }

}  // namespace

std::optional<Sanitizer> find_sanitizer(const r_debug& loader) {
  for (const link_map* object = loader.r_map; object; object = object->l_next) {
    if (object->l_ld == _DYNAMIC) continue;
    if (const auto sanitizer = sanitizer_in(ExportedSymbols(*object))) return sanitizer;
  }
  return std::nullopt;
}

void remove_hooks(const r_debug& loader) {
  constexpr size_t kMostHooks = 256;
  static std::array<void*, kMostHooks> targets;
  const link_map& agent = own_object(loader);
  const ExportedSymbols hooks(agent);
  // The symbol table lies before the code.
  uint64_t code_end = 0;
  for (const Elf64_Sym& hook : hooks.all()) {
    if (is_function(hook)) code_end = std::max(code_end, hook.st_value + hook.st_size);
  }

  // The code is running meanwhile. If no page may be both written and run, /proc does the writing.
  const bool is_writable =
      system_call(SYS_mprotect, agent.l_addr, code_end, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
  const long memory_fd =
      is_writable ? -1 : system_call(SYS_openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
  const auto write = [&](uint64_t address, std::string_view bytes) {
    if (is_writable) {
      // memcpy is one of the hooks.
      for (size_t i = 0; i < bytes.size(); ++i) pointer_to<volatile char>(address)[i] = bytes[i];
      publish_code(address, bytes.size());
    } else {
      system_call(SYS_pwrite64, memory_fd, bytes.data(), bytes.size(), address);
    }
  };

  size_t count = 0;
  for (const Elf64_Sym& hook : hooks.all()) {
    const uint64_t entry = agent.l_addr + hook.st_value;
    // link_order.cc has that one for the sanitizer's sake.
    if (!is_function(hook) || entry == reinterpret_cast<uint64_t>(&dl_iterate_phdr)) {
      continue;
    }
    const char* name = hooks.name_of(hook);
    if (count < kMostHooks && find_after_us(loader, name)) {
      void*& target = targets[count++] = dlsym(RTLD_NEXT, name);
      const std::string_view jump = jump_through(address_of(&target), entry);
      if (target && hook.st_size >= jump.size()) write(entry, jump);
    }
    constexpr std::array<char, sizeof hook.st_value>
        kNoAddress{};  // the loader skips such a symbol
    write(address_of(&hook.st_value), {kNoAddress.data(), kNoAddress.size()});
  }
  if (is_writable) system_call(SYS_mprotect, agent.l_addr, code_end, PROT_READ | PROT_EXEC);
  if (memory_fd >= 0) system_call(SYS_close, memory_fd);
}

}  // namespace sonde::agent
