#pragma once

#include <memory>

#include "event/event.h"
#include "model/code.h"
#include "object/file_finder.h"
#include "unwind/code_map.h"

namespace sonde {

// A file that processes map as code. It opens the file that the recording means, or none.
class MappedFile {
 public:
  MappedFile(const MappingEvent& mapping, int32_t pid, const SourceInfo& source,
             const FileFinder& finder);

  // The first call opens it.
  const SharedObject& binary();
  BinaryCfi* cfi() { return binary() ? cfi_.get() : nullptr; }
  // If it could not be opened, the next `binary` tries again through this process.
  void seen_again(const MappingEvent& mapping, int32_t pid);
  // Whether its inode was written to since, so that a new mapping of it is of another file.
  bool inode_has_new_content() const;
  // A large file is not copied, so writing to it changes what we hold.
  bool content_was_lost() const;

  const EmbeddedSymbols* embedded_symbols() const { return embedded_symbols_; }
  Module describe();

  ModuleId module;  // none until a frame lies in it

 private:
  const FileFinder& finder_;
  const EmbeddedSymbols* embedded_symbols_ = nullptr;
  WantedBinary wanted_;
  bool in_kernel_;

  bool has_tried_ = false;
  FoundBinary found_;
  size_t hash_of_start_ = 0;
  std::unique_ptr<BinaryCfi> cfi_;
};

}  // namespace sonde
