#pragma once

#include "object/elf_file.h"

namespace sonde {

// The code through which a binary calls a function whose address the loader fills in.
struct PltStub {
  Range<ElfAddress> range;
  std::string_view name;  // in the file; empty for an indirect function of the binary's own
  ElfAddress resolver;    // of such a function
};

std::vector<PltStub> find_plt_stubs(const ElfFile& file);

}  // namespace sonde
