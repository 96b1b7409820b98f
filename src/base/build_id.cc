#include "base/build_id.h"

#include <elf.h>

#include "base/byte_reader.h"
#include "base/text.h"

namespace sonde {

std::string build_id_in_notes(Bytes notes) {
  QuietByteReader reader(notes);
  while (!reader.at_end()) {
    const auto header = reader.read<Elf64_Nhdr>();
    const Bytes owner = reader.take(header.n_namesz);
    reader.skip(-header.n_namesz % 4);
    const Bytes content = reader.take(header.n_descsz);
    if (header.n_type == NT_GNU_BUILD_ID && text_before_nul(owner) == "GNU") return to_hex(content);
    reader.skip(-header.n_descsz % 4);
  }
  return {};
}

bool same_build_id(std::string_view one, std::string_view other) {
  const auto as_perf_has_it = [](std::string_view id) {
    std::string padded(id);
    padded.resize(40, '0');
    return padded;
  };
  return !one.empty() && !other.empty() && as_perf_has_it(one) == as_perf_has_it(other);
}

}  // namespace sonde
