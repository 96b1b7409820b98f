#pragma once

#include <elfutils/libdw.h>

#include <memory>

#include "object/elf_file.h"

namespace sonde {

// libdw's handle on the debug information of one file.
class DwarfFile {
 public:
  // `supplement` is the file that dwz moved shared entries to, or null. Throws if the debug
  // information is corrupt.
  DwarfFile(SharedElf file, SharedElf supplement);

  Dwarf* get() const { return dwarf_.get(); }
  // With these, another handle can be opened without decompressing again.
  SharedElf plain() const { return file_; }
  SharedElf plain_supplement() const { return supplement_ ? supplement_->file_ : nullptr; }

 private:
  // The order matters: later members use earlier ones.
  SharedElf file_;
  UniqueFd fd_;
  ElfHandle elf_{nullptr, elf_end};
  std::unique_ptr<DwarfFile> supplement_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace sonde
