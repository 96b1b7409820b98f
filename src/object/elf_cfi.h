#pragma once

#include <functional>

#include "object/elf_file.h"
#include "unwind/code_map.h"

namespace sonde {

// The call frame information of an ELF binary. Each table is read when it is first needed.
class ElfCfi final : public BinaryCfi {
 public:
  // .debug_frame may have been stripped into a debug file, which `find_debug_file` then gives.
  explicit ElfCfi(SharedElf file, std::function<SharedElf()> find_debug_file = {})
      : file_(std::move(file)), find_debug_file_(std::move(find_debug_file)) {}

  std::optional<Match> find(ElfAddress address) override;
  ElfAddress entry_point() const override { return file_->entry_point(); }

 private:
  CfiTable read_eh_frame() const;
  CfiTable read_debug_frame();

  SharedElf file_;
  std::function<SharedElf()> find_debug_file_;
  std::optional<CfiTable> eh_frame_;
  std::optional<CfiTable> debug_frame_;
  Blob debug_frame_bytes_;
};

}  // namespace sonde
