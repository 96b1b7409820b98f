#pragma once

#include <elf.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "base/arch.h"

// How the agent gets into a new program. sonde does this for the first, and the agent for the rest.
//
// The environment grows by exactly two settings, which the agent removes before the program sees
// it: the channel's, and either LD_PRELOAD or, if that was set already, a copy of the old setting.

namespace sonde {

inline constexpr std::string_view kPreloadSetting = "LD_PRELOAD=";
inline constexpr std::string_view kSampleChannelSetting = "SONDE_SAMPLE_CHANNEL=";
inline constexpr std::string_view kFormerPreloadSetting = "SONDE_FORMER_LD_PRELOAD=";
inline constexpr size_t kFormerPrefixBytes = kFormerPreloadSetting.size() - kPreloadSetting.size();

enum class Preloading : uint8_t {
  kWorks,
  kFails,        // it would leave the settings in view, or make the loader print a complaint
  kNotRunnable,  // or not in a way that we know
};

// `File` has `is_runnable()`, `gains_privileges()`, `read_at(offset, buffer)`, which gives a
// string_view, and a constructor from a path.
template <class File>
Preloading preloading_into(const File& file, int scripts_left = 4) {
  if (!file.is_runnable()) return Preloading::kNotRunnable;
  alignas(Elf64_Ehdr) std::array<char, 512> buffer;
  const std::string_view start = file.read_at(0, std::span(buffer).first(buffer.size() - 1));
  if (start.starts_with("#!") && scripts_left > 0) {
    const size_t begin = std::min(start.find_first_not_of(" \t", 2), start.size());
    buffer[std::min(start.find_first_of(" \t\n", begin), start.size())] = '\0';
    return preloading_into(File(&buffer[begin]), scripts_left - 1);
  }
  if (start.size() < sizeof(Elf64_Ehdr) || !start.starts_with(ELFMAG)) {
    return Preloading::kNotRunnable;
  }
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(buffer.data());
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != elf_machine(kHostArch) ||
      file.gains_privileges()) {
    return Preloading::kFails;
  }
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Word type = PT_NULL;
    file.read_at(header.e_phoff + i * sizeof(Elf64_Phdr),
                 {reinterpret_cast<char*>(&type), sizeof type});
    if (type == PT_INTERP) return Preloading::kWorks;
  }
  return Preloading::kFails;
}

}  // namespace sonde
