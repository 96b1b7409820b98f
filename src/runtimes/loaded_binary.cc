#include "runtimes/loaded_binary.h"

#include "object/process_files.h"
#include "os/procfs.h"

namespace sonde {

std::optional<LoadedBinary> LoadedBinary::open(int32_t pid, const MappingEvent& mapping) {
  const std::string path(mapping.path);
  SharedObject file = ObjectFile::try_open(proc_directory(pid) + "/root" + path);
  if (!file) file = ObjectFile::try_open(path_through_mapping(pid, mapping.range));
  const std::optional<ElfAddress> start =
      file && file->arch_name() == arch_name(kHostArch)
          ? file->address_of_mapping(mapping.file_offset, mapping.range.size())
          : std::nullopt;
  if (!start) return std::nullopt;
  return LoadedBinary(std::move(file), mapping.range.begin.value - start->value);
}

uint64_t LoadedBinary::address_of(std::string_view symbol) const {
  const std::optional<ElfAddress> address = file_->exported_address(symbol);
  return address ? address->value + bias_ : 0;
}

}  // namespace sonde
