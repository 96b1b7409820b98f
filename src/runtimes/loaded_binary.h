#pragma once

#include "event/event.h"
#include "object/object_file.h"

namespace sonde {

// A program or a library, as a live process has it. Addresses are those of the process.
class LoadedBinary {
 public:
  // Nothing unless the file can be opened, and is for a processor whose runtimes sonde reads.
  static std::optional<LoadedBinary> open(int32_t pid, const MappingEvent& mapping);

  // 0 if it exports no such symbol.
  uint64_t address_of(std::string_view symbol) const;
  Bytes bytes() const { return file_->bytes(); }
  // As the file has them, to the end of their segment.
  Bytes bytes_from(uint64_t address) const { return file_->bytes_from({address - bias_}); }

 private:
  LoadedBinary(SharedObject file, uint64_t bias) : file_(std::move(file)), bias_(bias) {}

  SharedObject file_;
  uint64_t bias_;
};

}  // namespace sonde
