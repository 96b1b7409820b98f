#pragma once

#include <optional>
#include <string>

#include "event/event.h"
#include "model/code.h"
#include "object/elf_cfi.h"
#include "object/file_finder.h"

namespace sonde {

// A file that processes map as code. It opens the file that the recording means, or none.
class MappedFile {
 public:
  MappedFile(const MappingEvent& mapping, int32_t pid, const SourceInfo& source,
             const FileFinder& finder);

  // The first call opens it.
  const SharedElf& elf();
  BinaryCfi* cfi() { return elf() ? &*cfi_ : nullptr; }
  // If it could not be opened, the next `elf` tries again through this process.
  void seen_again(const MappingEvent& mapping, int32_t pid);
  // Whether its inode was written to since, so that a new mapping of it is of another file.
  bool inode_has_new_content() const;
  // A large file is not copied, so writing to it changes what we hold.
  bool content_was_lost() const;

  const EmbeddedSymbols* embedded_symbols() const { return embedded_symbols_; }
  Module describe();

  ModuleId module;  // none until a frame lies in it

 private:
  SharedElf open();
  SharedElf open_if_it_matches(const std::string& candidate, bool is_named_by_recording);

  const RecordedWhere where_;
  const FileFinder& finder_;
  const EmbeddedSymbols* embedded_symbols_ = nullptr;
  WantedBinary wanted_;
  uint64_t inode_;
  uint64_t inode_generation_;
  bool in_kernel_;
  int32_t pid_;
  Range<RuntimeAddress> range_;

  bool has_tried_ = false;
  SharedElf elf_;
  size_t hash_of_start_ = 0;
  std::optional<ElfCfi> cfi_;
  std::string problem_;
};

}  // namespace sonde
