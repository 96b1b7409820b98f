#include "runtimes/dotnet/pe_file.h"

#include <algorithm>

#include "base/blob.h"
#include "base/file.h"

namespace sonde::dotnet {

PeFile::PeFile(Bytes file) : file_(file) {
  constexpr uint64_t kHeaderLinkOffset = 0x3c;
  constexpr uint16_t kWideMagic = 0x20b;
  constexpr size_t kCliDirectory = 14;
  QuietByteReader reader(file);
  reader.seek(kHeaderLinkOffset);
  reader.seek(reader.u32());
  if (as_text(reader.take(2)) != "PE") return;
  reader.skip(4);
  const uint16_t section_count = reader.u16();
  reader.skip(12);
  const uint16_t optional_header_bytes = reader.u16();
  reader.skip(2);
  QuietByteReader optional_header(reader.take(optional_header_bytes));
  while (sections_.size() < section_count && reader.ok()) {
    sections_.push_back(reader.read<Section>());
  }
  optional_header.seek((optional_header.u16() == kWideMagic ? 112 : 96) + 8 * kCliDirectory);
  cli_header_ = read_part(optional_header);
}

Bytes PeFile::bytes_from(uint32_t address) const {
  for (const Section& section : sections_) {
    const uint32_t offset = address - section.address;
    if (offset >= section.file_size) continue;
    return slice_or_empty(file_, uint64_t{section.file_offset} + offset,
                          section.file_size - offset);
  }
  return {};
}

Bytes PeFile::read_part(QuietByteReader& reader) const {
  const Bytes from = bytes_from(reader.u32());
  return slice_or_empty(from, 0, reader.u32());
}

std::optional<uint32_t> PeFile::address_of(uint64_t file_offset) const {
  const auto found = std::ranges::find_if(sections_, [&](const Section& section) {
    return file_offset - section.file_offset < section.file_size;
  });
  if (found == sections_.end()) return std::nullopt;
  return found->address + (file_offset - found->file_offset);
}

Bytes PeFile::part_of_cli_header(size_t offset) const {
  QuietByteReader reader(cli_header_);
  reader.seek(offset);
  return read_part(reader);
}

bool is_precompiled_assembly(const std::string& path) {
  const UniqueFd file = open_regular_file(path);
  return file && !PeFile(Blob::from_file(file.get()).bytes()).ready_to_run_header().empty();
}

}  // namespace sonde::dotnet
