#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arch.h"

namespace sonde {

struct MachineIdentity {
  std::string host_name;
  std::string kernel_release;
  std::string arch_name;

  Arch arch() const { return arch_from_name(arch_name); }
};
MachineIdentity this_machine();

bool kernel_is_at_least(int major, int minor);

// Every CPU that a program could run on. Our own affinity says nothing about that.
std::vector<int> online_cpus();

// A number under /proc/sys/kernel.
std::optional<int64_t> kernel_setting(std::string_view name);

// True where big and small cores have different counters.
bool has_hybrid_cores();

// Whether a CPU would be left over for the caller just now.
bool has_idle_cpu();

// The text that gives a tracepoint's id and fields. Throws if it does not exist or we may not see
// it.
std::string read_tracepoint_format(std::string_view system, std::string_view name);

}  // namespace sonde
