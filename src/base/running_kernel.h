#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

// The kernel that we run on, as a binary: recordings refer to it, and symbols come from it.

namespace sonde {

// What perf calls the kernel's image.
inline constexpr std::string_view kKernelPath = "[kernel.kallsyms]";

// In hex; empty if unknown.
std::string running_kernel_build_id();

struct KernelSymbol {
  uint64_t address = 0;
  char type = 0;
  std::string_view name;
};

// Streams /proc/kallsyms until `visit` returns false. The kernel formats it slowly, so stop early.
void for_each_kernel_symbol(const std::function<bool(const KernelSymbol&)>& visit);

// Where the kernel's code starts. Nothing if we may not know.
std::optional<uint64_t> running_kernel_text_address();

}  // namespace sonde
