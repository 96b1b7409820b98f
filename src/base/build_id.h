#pragma once

#include <elf.h>

#include <string>

#include "base/byte_reader.h"

namespace sonde {

// The GNU build id among ELF notes. Empty if there is none. Inline, so that the agent can use it.
inline Bytes find_build_id(Bytes notes) {
  QuietByteReader reader(notes);
  while (!reader.at_end()) {
    const auto header = reader.read<Elf64_Nhdr>();
    const Bytes owner = reader.take(header.n_namesz);
    reader.skip(-header.n_namesz % 4);
    const Bytes content = reader.take(header.n_descsz);
    if (header.n_type == NT_GNU_BUILD_ID && text_before_nul(owner) == "GNU") return content;
    reader.skip(-header.n_descsz % 4);
  }
  return {};
}
// The same in hex.
std::string build_id_in_notes(Bytes notes);

// perf pads a shorter id to 20 bytes with zeros, and cuts a longer one there.
bool same_build_id(std::string_view one, std::string_view other);

}  // namespace sonde
